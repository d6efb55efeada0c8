package openaiapi

import (
	"net/http"

	"chela/internal/core/llm"
	"chela/internal/core/work"
)

type chatRequest struct {
	commonFields
	Messages      []message `json:"messages"`
	Functions     []any     `json:"functions"`
	N             int       `json:"n"`
	Effort        string    `json:"reasoning_effort"`
	Format        format    `json:"response_format"`
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
}

func (s *server) chat(w http.ResponseWriter, r *http.Request) error {
	var req chatRequest
	if err := s.readBody(w, r, &req); err != nil {
		return err
	}
	switch err := checkFormat(req.Format, "response_format"); {
	case err != nil:
		return err
	case len(req.Functions) > 0:
		return badRequest("functions", noFunctions)
	case req.N > 1:
		return badRequest("n", "n must be 1: an agent acts, so it cannot answer several times")
	}
	conv, err := readConversation(r.Context(), "messages", req.Messages)
	if err != nil {
		return err
	}
	t, err := s.newTurn(r, turnRequest{commonFields: req.commonFields, conversation: conv, effort: req.Effort, idPrefix: "chatcmpl_", sessionPrefix: "openai"})
	if err != nil {
		return err
	}
	return s.answer(w, r, t, completion{turn: t, includeUsage: req.StreamOptions.IncludeUsage})
}

// completion is the responseFormat of the Chat Completions endpoint.
type completion struct {
	*turn
	includeUsage bool
}

func (c completion) envelope(kind string, choices ...object) object {
	return object{"id": c.ID + c.idSuffix, "object": kind, "created": c.created, "model": c.model, "choices": append([]object{}, choices...)}
}

func (c completion) chunk(delta object, finish string) object {
	return c.envelope("chat.completion.chunk", object{"index": 0, "delta": delta, "finish_reason": orNull(finish)})
}

func (c completion) body(o work.Outcome) object {
	message := object{"role": "assistant", "content": o.Reply, "refusal": nil}
	if c.calls != nil {
		message["content"], message["tool_calls"] = orNull(c.narration), c.toolCalls()
	}
	body := c.envelope("chat.completion", object{"index": 0, "message": message, "finish_reason": c.finishReason(o)})
	body["usage"] = chatUsage(o.Usage)
	return withNotices(body, o)
}

func (c completion) begin(out *eventStream) {
	out.send("", c.chunk(object{"role": "assistant", "content": ""}, ""))
}

func (c completion) text(out *eventStream, piece string) {
	out.send("", c.chunk(object{"content": piece}, ""))
}

func (c completion) end(out *eventStream, o work.Outcome) {
	for i, call := range c.toolCalls() {
		call["index"] = i
		out.send("", c.chunk(object{"tool_calls": []object{call}}, ""))
	}
	out.send("", withNotices(c.chunk(object{}, c.finishReason(o)), o))
	if c.includeUsage {
		last := c.envelope("chat.completion.chunk")
		last["usage"] = chatUsage(o.Usage)
		out.send("", last)
	}
	out.write("data: [DONE]\n\n")
}

func (completion) fail(out *eventStream, f *apiError) {
	out.send("", object{"error": f.object()})
	out.write("data: [DONE]\n\n")
}

func (c completion) finishReason(o work.Outcome) string {
	if c.calls != nil {
		return "tool_calls"
	}
	if o.StopReason == llm.StopLength {
		return "length"
	}
	return "stop"
}

func chatUsage(u llm.Usage) object {
	return object{
		"prompt_tokens": u.Prompt(), "completion_tokens": u.Output, "total_tokens": u.Prompt() + u.Output,
		"prompt_tokens_details": object{"cached_tokens": u.CacheRead},
	}
}
