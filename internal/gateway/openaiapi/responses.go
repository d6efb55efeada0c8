package openaiapi

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"

	"chela/internal/core/llm"
	"chela/internal/core/work"
	"chela/internal/store"
)

const (
	responsePrefix = "resp_"
	messagePrefix  = "msg_"
)

type responsesRequest struct {
	commonFields
	Input        items  `json:"input"`
	Instructions string `json:"instructions"`
	Previous     string `json:"previous_response_id"`
	Conversation any    `json:"conversation"`
	Background   bool   `json:"background"`
	Reasoning    struct {
		Effort string `json:"effort"`
	} `json:"reasoning"`
	Text struct {
		Format format `json:"format"`
	} `json:"text"`
}

// items is a list of messages, or the text of one from the user.
type items []message

func (i *items) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return json.Unmarshal(data, (*[]message)(i))
	}
	*i = items{{Role: "user"}}
	return json.Unmarshal(data, &(*i)[0].Content)
}

func (s *server) responses(w http.ResponseWriter, r *http.Request) error {
	var req responsesRequest
	if err := s.readBody(w, r, &req); err != nil {
		return err
	}
	switch err := checkFormat(req.Text.Format, "text.format"); {
	case err != nil:
		return err
	case req.Conversation != nil:
		return badRequest("conversation", "chela has no conversation objects; use previous_response_id, user or the x-chela-session-key header")
	case req.Background:
		return badRequest("background", "chela has no background responses; with an Idempotency-Key you can hang up and ask again later")
	}
	input, err := s.resolveReferences(r.Context(), req.Input)
	if err != nil {
		return err
	}
	conv, err := readConversation(r.Context(), "input", input)
	if err != nil {
		return err
	}
	conv.system = slices.Insert(conv.system, 0, req.Instructions)
	session, err := s.sessionOf(r.Context(), req.Previous)
	if err != nil {
		return err
	}
	t, err := s.newTurn(r, turnRequest{
		commonFields: req.commonFields, conversation: conv, effort: req.Reasoning.Effort, idPrefix: responsePrefix, sessionPrefix: "openresponses", session: session,
	})
	if err != nil {
		return err
	}
	if req.ToolChoice == nil {
		req.ToolChoice = json.RawMessage(`"auto"`)
	}
	return s.answer(w, r, t, &response{turn: t, request: req})
}

// sessionOf returns the key of the session that gave a response.
func (s *server) sessionOf(ctx context.Context, responseID string) (string, error) {
	if responseID == "" {
		return "", nil
	}
	runID, _, _ := strings.Cut(responseID, ".")
	outcome, err := s.app.Turns.Outcome(ctx, runID)
	if err == nil && outcome == nil {
		if key, err := s.app.Waits.AwaitsClient(ctx, runID); key != "" || err != nil {
			return key, err
		}
		return "", newAPIError(http.StatusConflict, "previous_response_in_progress", "the response %s has not ended yet; wait for it", quote(responseID))
	}
	if err == nil && outcome.SessionID != "" {
		_, err = s.app.Sessions.Get(ctx, outcome.SessionKey)
	}
	if errors.Is(err, store.ErrNotFound) {
		return "", invalidParam("previous_response_id", "previous_response_not_found",
			"the response %s is unknown, too old, or its session was deleted; send the conversation in input instead", quote(responseID))
	} else if err != nil {
		return "", err
	}
	return outcome.SessionKey, nil
}

// response is the responseFormat of the Responses endpoint. Its output is a message with one part, tool calls for the
// client, or both.
type response struct {
	*turn
	request responsesRequest

	sequence int
	opened   bool // the stream has begun the message
	streamed strings.Builder
}

func (r *response) envelope(status string, output ...object) object {
	return object{
		"id": r.ID + r.idSuffix, "object": "response", "created_at": r.created, "model": r.model, "status": status,
		"output": append([]object{}, output...), "usage": nil, "error": nil, "incomplete_details": nil,
		"instructions": orNull(r.request.Instructions), "previous_response_id": orNull(r.request.Previous),
		"tools": append([]json.RawMessage{}, r.request.Tools...), "tool_choice": r.request.ToolChoice, "parallel_tool_calls": !r.oneCallOnly,
	}
}

func (r *response) itemID() string {
	return messagePrefix + strings.TrimPrefix(r.ID+r.idSuffix, responsePrefix)
}

func (r *response) item(status string, parts ...object) object {
	return object{"id": r.itemID(), "type": "message", "role": "assistant", "status": status, "content": append([]object{}, parts...)}
}

func textPart(text string) object {
	return object{"type": "output_text", "text": text, "annotations": []object{}}
}

func statusOf(o work.Outcome) string {
	if o.StopReason == llm.StopLength {
		return "incomplete"
	}
	return "completed"
}

func (r *response) body(o work.Outcome) object {
	status, u := statusOf(o), o.Usage
	output := r.callItems()
	if text := cmp.Or(o.Reply, r.narration); text != "" || r.calls == nil {
		output = slices.Insert(output, 0, r.item(status, textPart(text)))
	}
	body := r.envelope(status, output...)
	if o.StopReason == llm.StopLength {
		body["incomplete_details"] = object{"reason": "max_output_tokens"}
	}
	body["usage"] = object{
		"input_tokens": u.Prompt(), "output_tokens": u.Output, "total_tokens": u.Prompt() + u.Output,
		"input_tokens_details": object{"cached_tokens": u.CacheRead}, "output_tokens_details": object{"reasoning_tokens": 0},
	}
	return withNotices(body, o)
}

func (r *response) send(out *eventStream, kind string, data object) {
	data["type"], data["sequence_number"] = kind, r.sequence
	r.sequence++
	out.send(kind, data)
}

// sendPart sends an event about the message's only content part.
func (r *response) sendPart(out *eventStream, kind string, data object) {
	data["item_id"], data["output_index"], data["content_index"] = r.itemID(), 0, 0
	r.send(out, kind, data)
}

func (r *response) begin(out *eventStream) {
	r.send(out, "response.created", object{"response": r.envelope("in_progress")})
	r.send(out, "response.in_progress", object{"response": r.envelope("in_progress")})
	if r.request.Tools == nil && r.results == nil { // With tools, the output may hold only calls and no message.
		r.open(out)
	}
}

func (r *response) open(out *eventStream) {
	if r.opened {
		return
	}
	r.opened = true
	r.send(out, "response.output_item.added", object{"output_index": 0, "item": r.item("in_progress")})
	r.sendPart(out, "response.content_part.added", object{"part": textPart("")})
}

func (r *response) text(out *eventStream, piece string) {
	r.open(out)
	r.streamed.WriteString(piece)
	r.sendPart(out, "response.output_text.delta", object{"delta": piece, "logprobs": []object{}})
}

func (r *response) end(out *eventStream, o work.Outcome) {
	o.Reply, r.narration = r.streamed.String(), "" // clients expect the closing events to agree with the deltas
	status := statusOf(o)
	if r.opened || r.calls == nil {
		r.open(out)
		r.sendPart(out, "response.output_text.done", object{"text": o.Reply, "logprobs": []object{}})
		r.sendPart(out, "response.content_part.done", object{"part": textPart(o.Reply)})
		r.send(out, "response.output_item.done", object{"output_index": 0, "item": r.item(status, textPart(o.Reply))})
	}
	r.sendCalls(out)
	r.send(out, "response."+status, object{"response": r.body(o)})
}

// fail sends both kinds of failure event, since clients differ in which they heed.
func (r *response) fail(out *eventStream, f *apiError) {
	body := r.envelope("failed", r.item("incomplete", textPart(r.streamed.String())))
	body["error"] = object{"code": f.code, "message": f.message}
	r.send(out, "response.failed", object{"response": body})
	r.send(out, "error", object{"code": f.code, "message": f.message, "param": nil, "error": f.object()})
}
