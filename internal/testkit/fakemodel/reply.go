package fakemodel

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"time"

	"chela/internal/base/clock"
	"chela/internal/core/llm"
)

// Reply is what a script answers to one request. The zero Reply is a complete, empty answer.
type Reply struct {
	Text       string
	Thinking   string // signed, over Anthropic Messages and Responses
	Commentary string // said before Text, over Responses only
	Calls      []Call
	Finish     Finish     // by default, whichever fits the content
	Usage      *llm.Usage // by default, a token for four bytes of the request and 11 for the reply

	Delay time.Duration   // wait this long before answering
	Gate  <-chan struct{} // wait to receive from this before answering
	Pause <-chan struct{} // send half of the stream, and wait to receive from this before the rest
	Hang  bool            // never answer
	Stall bool            // send half of the stream, and then nothing
	Cut   bool            // send half of the stream, and drop the connection

	Status  int    // an HTTP status other than 200 makes the reply an error
	Error   string // the error's message; with no Status, an error event half way through the stream
	Headers map[string]string
	Raw     string // the whole body as given, with any Status
}

// Call is a tool call.
type Call struct {
	ID   string // in a Reply, made up if empty
	Name string
	Args string // JSON text, sent as it is even if broken
}

// Finish is a finish reason. The named ones are translated for each API; others go out as they are.
type Finish string

// The finish reasons that are translated.
const (
	Stop    Finish = "stop"
	ToolUse Finish = "tool_calls"
	Length  Finish = "length"
	Refusal Finish = "content_filter"
)

type object = map[string]any

// respond sends the reply. It returns the context's error if the client left while it was held back.
func (s *Server) respond(ctx context.Context, w http.ResponseWriter, req Request, reply Reply) error {
	if err := wait(ctx, reply); err != nil {
		return err
	}
	if reply.Status != 0 && reply.Status != http.StatusOK {
		writeError(w, req.API, reply)
		return nil
	}
	w.Header().Set("Content-Type", "text/event-stream")
	if req.API == Ollama {
		w.Header().Set("Content-Type", "application/x-ndjson")
	}
	if req.API == Bedrock {
		w.Header().Set("Content-Type", "application/vnd.amazon.eventstream")
	}
	setHeaders(w, reply)
	if reply.Raw != "" {
		_, _ = w.Write([]byte(reply.Raw))
		return nil
	}
	events := s.events(req, reply)
	if reply.Pause != nil {
		_, _ = w.Write(bytes.Join(events[:len(events)/2], nil)) // a failure shows at the next write
		_ = http.NewResponseController(w).Flush()
		if err := wait(ctx, Reply{Gate: reply.Pause}); err != nil {
			return err
		}
		events = events[len(events)/2:]
	}
	if reply.Cut || reply.Stall || reply.Error != "" {
		events = events[:len(events)/2]
	}
	if reply.Error != "" {
		events = append(events, errorEvent(req.API, reply))
	}
	if _, err := w.Write(bytes.Join(events, nil)); err != nil {
		return err
	}
	if err := http.NewResponseController(w).Flush(); err != nil {
		return err
	}
	if reply.Cut {
		panic(http.ErrAbortHandler)
	}
	return wait(ctx, Reply{Hang: reply.Stall})
}

func (s *Server) events(req Request, reply Reply) [][]byte {
	if reply.Usage == nil {
		reply.Usage = &llm.Usage{Input: len(req.Body) / 4, Output: 11}
	}
	if len(reply.Calls) > 0 {
		reply.Finish = cmp.Or(reply.Finish, ToolUse)
	}
	reply.Finish = cmp.Or(reply.Finish, Stop)
	reply.Calls = slices.Clone(reply.Calls)
	for i, call := range reply.Calls {
		reply.Calls[i].ID = cmp.Or(call.ID, s.newCallID())
	}
	switch req.API {
	case OpenAI:
		return openAIEvents(req, reply)
	case Responses:
		return responsesEvents(req, reply)
	case Gemini:
		return geminiEvents(req, reply)
	case Ollama:
		return ollamaEvents(req, reply)
	case Bedrock:
		return bedrockEvents(req, reply)
	}
	return anthropicEvents(req, reply)
}

func wait(ctx context.Context, reply Reply) error {
	if reply.Delay > 0 && !clock.Sleep(ctx, reply.Delay) {
		return ctx.Err()
	}
	if reply.Gate == nil && !reply.Hang {
		return nil
	}
	select {
	case <-reply.Gate:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func writeError(w http.ResponseWriter, api string, reply Reply) {
	w.Header().Set("Content-Type", "application/json")
	setHeaders(w, reply)
	w.WriteHeader(reply.Status)
	_, _ = w.Write([]byte(cmp.Or(reply.Raw, string(marshal(errorBody(api, reply))))))
}

func setHeaders(w http.ResponseWriter, reply Reply) {
	for name, value := range reply.Headers {
		w.Header().Set(name, value)
	}
}

func errorEvent(api string, reply Reply) []byte {
	switch api {
	case Responses:
		failure := object{"code": "server_error", "message": reply.Error}
		return event("response.failed", object{"type": "response.failed", "response": object{"status": "failed", "error": failure}})
	case Gemini:
		return event("", errorBody(api, reply))
	case Ollama:
		return line(errorBody(api, reply))
	case Bedrock:
		return frame("exception", "modelStreamErrorException", errorBody(api, reply))
	}
	return event("error", errorBody(api, reply))
}

func errorBody(api string, reply Reply) object {
	kinds := map[int]string{
		400: "invalid_request_error", 401: "authentication_error", 402: "billing_error", 403: "permission_error",
		404: "not_found_error", 413: "request_too_large", 429: "rate_limit_error", 529: "overloaded_error",
	}
	kind := cmp.Or(kinds[reply.Status], "api_error")
	message := cmp.Or(reply.Error, kind)
	switch api {
	case Gemini:
		statuses := map[int]string{400: "INVALID_ARGUMENT", 401: "UNAUTHENTICATED", 403: "PERMISSION_DENIED", 404: "NOT_FOUND", 429: "RESOURCE_EXHAUSTED"}
		return object{"error": object{"code": cmp.Or(reply.Status, 503), "status": cmp.Or(statuses[reply.Status], "UNAVAILABLE"), "message": message}}
	case Ollama:
		return object{"error": message}
	case Bedrock:
		return object{"message": message}
	}
	return object{"type": "error", "error": object{"type": kind, "message": message}}
}

func event(name string, data object) []byte {
	if name != "" {
		name = "event: " + name + "\n"
	}
	return slices.Concat([]byte(name+"data: "), marshal(data), []byte("\n\n"))
}

func marshal(value object) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err) // only strings, numbers, maps and slices get here
	}
	return data
}

// pieces splits text as a stream would, into at most about 40 runs of whole characters.
func pieces(text string) []string {
	runes := []rune(text)
	var out []string
	for piece := range slices.Chunk(runes, max(7, len(runes)/40)) {
		out = append(out, string(piece))
	}
	return out
}
