// Package anthropic speaks the Anthropic Messages API.
package anthropic

import (
	"net/http"
	"net/url"
	"strings"

	"chela/internal/core/llm"
	"chela/internal/model/wire"
)

// Name is this API's value of llm.Model.API.
const Name = "anthropic-messages"

const (
	minBudget = 1024
	maxImage  = 5 << 20
)

// Protocol is the Anthropic Messages API.
var Protocol = wire.Protocol{
	Name: Name, Encode: encode, NewDecoder: newDecoder, SetPath: setPath,
	KeyHeader: "X-Api-Key", SetHeaders: setHeaders,
	ModelsURL: func(baseURL string) string { return strings.TrimSuffix(baseURL, "/v1") + "/v1/models?limit=1000" },
}

// setPath accepts a base URL with or without /v1.
func setPath(u *url.URL, _ llm.Model) {
	u.Path = strings.TrimSuffix(strings.TrimSuffix(u.Path, "/v1/messages"), "/v1") + "/v1/messages"
}

func setHeaders(header http.Header, key string, bearer bool) {
	header.Set("Anthropic-Version", "2023-06-01")
	if bearer && llm.IsSubscriptionToken(key) { // an OAuth token is refused without this header
		header.Set("Anthropic-Beta", "oauth-2025-04-20")
	}
}

// encode uses all four cache markers that the API allows: on the tools, the system prompt and the two cache points.
func encode(req llm.Request) []byte {
	e := encoder{JSON: wire.NewJSON(req), cacheMarker: wire.CacheMarker(req)}
	e.Raw(`{"model":`).String(req.Model.ID).Raw(`,"stream":true`)
	if tools := req.Tools; len(tools) > 0 {
		e.Raw(`,"tools":[`)
		for i, t := range tools {
			e.Item(`{"name":`).String(t.Name).Raw(`,"description":`).String(t.Description).Raw(`,"input_schema":`).Value(string(t.Schema))
			if streamsArguments(req.Model) {
				e.Raw(`,"eager_input_streaming":true`)
			}
			e.endBlock(i == len(tools)-1)
		}
		e.Raw("]")
	}
	if strings.TrimSpace(req.System) != "" {
		e.Raw(`,"system":[`)
		e.blocks([]llm.Block{llm.Text(req.System)}, true)
		e.Raw("]")
	}
	// Compatible servers do not sign their reasoning, and some of them need it back.
	unsigned := llm.On(req.Model.Compat.RequiresReasoningContent)
	turns := wire.History(req, wire.Rules{ValidID: wire.IsName, MaxImage: maxImage, KeepThinking: func(b llm.Block, stale bool) bool {
		return unsigned || b.ThinkingSignature != "" && !stale
	}})
	e.cacheMarker = wire.MessageCacheMarker(req)
	e.messages(wire.MoveErrorImages(turns), req.Cache)
	limit := wire.MaxTokens(req, wire.DefaultMaxTokens) // the field is required
	e.Raw(`,"max_tokens":`).Int(limit)
	WriteThinking(e.JSON, req, turns, limit)
	return e.Raw("}").Bytes()
}

// streamsArguments reports whether to ask for a call's arguments as they are written. Otherwise the server buffers
// each argument until it is complete, and writing a long file looks like a stall.
func streamsArguments(model llm.Model) bool {
	if set := model.Compat.SupportsEagerToolInputStreaming; set != nil {
		return *set
	}
	return model.Provider == "anthropic" || strings.HasPrefix(model.BaseURL+"/", "https://api.anthropic.com/")
}

type encoder struct {
	*wire.JSON
	cacheMarker string
}

func (e encoder) endBlock(marked bool) {
	if marked {
		e.Raw(e.cacheMarker)
	}
	e.Raw("}")
}

// messages puts a batch of results, and what the user said after it, into one user message.
func (e encoder) messages(turns []wire.Turn, retention llm.CacheRetention) {
	previous, last := wire.CachePoints(turns, retention)
	e.Raw(`,"messages":[`)
	for i, turn := range turns {
		assistant, marked := turn.Role == llm.Assistant, i == previous || i == last
		switch {
		case assistant:
			e.Item(`{"role":"assistant","content":[`)
		case i == 0 || turns[i-1].Role == llm.Assistant:
			e.Item(`{"role":"user","content":[`)
		}
		if turn.Role == llm.ToolResult {
			e.result(turn, marked)
		} else {
			e.blocks(turn.Content, marked)
		}
		if assistant || i == len(turns)-1 || turns[i+1].Role == llm.Assistant {
			e.Raw("]}")
		}
	}
	e.Raw("]")
}

func (e encoder) result(turn wire.Turn, marked bool) {
	e.Item(`{"type":"tool_result","tool_use_id":`).String(turn.CallID)
	if turn.IsError {
		e.Raw(`,"is_error":true`)
	}
	e.Raw(`,"content":[`)
	e.blocks(turn.Content, false)
	e.Raw("]")
	e.endBlock(marked)
}

func (e encoder) blocks(blocks []llm.Block, marked bool) {
	for i := range blocks {
		switch b := &blocks[i]; {
		case b.Type == llm.TextBlock:
			e.Item(`{"type":"text","text":`).String(b.Text)
		case b.Type == llm.ImageBlock:
			e.Item(`{"type":"image","source":{"type":"base64","media_type":`).String(b.MimeType).Raw(`,"data":`).String(b.Data).Raw("}")
		case b.Type == llm.ToolCallBlock:
			e.Item(`{"type":"tool_use","id":`).String(b.ID).Raw(`,"name":`).String(b.Name).Raw(`,"input":`).Raw(wire.Arguments(b.Arguments))
		case blocks[0].Type != llm.ThinkingBlock:
			continue // thinking is allowed only in a message that starts with it, which a merged message may not
		case b.Redacted:
			e.Item(`{"type":"redacted_thinking","data":`).String(b.ThinkingSignature)
		default:
			e.Item(`{"type":"thinking","thinking":`).String(b.Thinking).Raw(`,"signature":`).String(b.ThinkingSignature)
		}
		e.endBlock(marked && i == len(blocks)-1)
	}
}

// WriteThinking writes the fields that set how Claude thinks, each after a comma.
func WriteThinking(e *wire.JSON, req llm.Request, turns []wire.Turn, limit int) {
	on, set := wire.ThinkingEnabled(req)
	switch {
	case !set:
	case !on:
		e.Raw(`,"thinking":{"type":"disabled"}`)
	case llm.On(req.Model.Compat.AdaptiveThinking):
		e.Raw(`,"thinking":{"type":"adaptive","display":"summarized"}`)
		if effort := wire.Effort(req); effort != "" {
			e.Raw(`,"output_config":{"effort":`).String(effort).Raw("}")
		}
	default:
		// A quarter of the output is kept for the answer.
		if tokens := min(wire.Budget(req.Thinking), limit-limit/4); tokens >= minBudget && !inUnthinkingLoop(turns) {
			e.Raw(`,"thinking":{"type":"enabled","budget_tokens":`).Int(tokens).Raw("}")
		}
	}
}

// inUnthinkingLoop reports whether the request continues a tool loop whose first step has no thinking
// block, as happens after a model switch or a compaction. The API refuses a thinking budget there, so
// thinking resumes when the loop ends.
func inUnthinkingLoop(turns []wire.Turn) bool {
	unthinking := false
	for i := len(turns) - 2; i >= 0; i-- {
		if turns[i].Role != llm.Assistant {
			continue
		}
		if turns[i+1].Role != llm.ToolResult {
			break
		}
		unthinking = turns[i].Content[0].Type != llm.ThinkingBlock
	}
	return unthinking
}
