// Package openai speaks OpenAI Chat Completions, and the dialects of the servers that imitate it.
package openai

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"chela/internal/core/llm"
	"chela/internal/model/wire"
)

// Name is this API's value of llm.Model.API.
const Name = "openai-completions"

const (
	maxCallID = 40
	maxImage  = 20 << 20
)

// Protocol is OpenAI Chat Completions.
var Protocol = wire.Protocol{Name: Name, Encode: encode, NewDecoder: newDecoder, SetPath: setPath, MaxTools: 128}

// setPath accepts a base URL with or without /chat/completions.
func setPath(u *url.URL, _ llm.Model) {
	u.Path = strings.TrimSuffix(u.Path, "/chat/completions") + "/chat/completions"
}

// encode sends only the fields that every server knows, and those that the model's Compat turns on.
func encode(req llm.Request) []byte {
	compat := req.Model.Compat
	e := encoder{JSON: wire.NewJSON(req), compat: compat, cacheMarker: wire.CacheMarker(req)}
	e.Raw(`{"model":`).String(req.Model.ID).Raw(`,"stream":true`)
	e.FunctionTools(req.Tools)
	e.messages(req)
	if limit := wire.MaxTokens(req, 0); limit > 0 {
		e.Raw(",").String(cmp.Or(compat.MaxTokensField, "max_tokens")).Raw(":").Int(limit)
	}
	if llm.On(compat.SupportsUsageInStreaming) {
		e.Raw(`,"stream_options":{"include_usage":true}`)
	}
	if llm.On(compat.SupportsStore) {
		e.Raw(`,"store":false`)
	}
	e.CacheFields(req)
	e.thinking(req)
	return e.Raw("}").Bytes()
}

type encoder struct {
	*wire.JSON
	compat      llm.Compat
	cacheMarker string
}

func (e *encoder) thinking(req llm.Request) {
	on, set := wire.ThinkingEnabled(req)
	if !set {
		return
	}
	effort, enabled := wire.Effort(req), strconv.FormatBool(on)
	switch e.compat.ThinkingFormat {
	case "openrouter":
		// If the model lists its efforts, "off" becomes the lowest of them. Otherwise reasoning is switched off.
		if effort == "" || !on && len(e.compat.SupportedReasoningEfforts) == 0 {
			e.Raw(`,"reasoning":{"enabled":` + enabled + "}")
		} else {
			e.Raw(`,"reasoning":{"effort":`).String(effort).Raw("}")
		}
		return
	case "deepseek", "zai":
		if on {
			e.Raw(`,"thinking":{"type":"enabled"}`)
		} else {
			e.Raw(`,"thinking":{"type":"disabled"}`)
		}
	case "together":
		e.Raw(`,"reasoning":{"enabled":` + enabled + "}")
	case "qwen":
		e.Raw(`,"enable_thinking":` + enabled)
	case "qwen-chat-template":
		e.Raw(`,"chat_template_kwargs":{"enable_thinking":` + enabled + "}")
	default:
		on = true // there is no switch, so off is the lowest effort
	}
	if on && effort != "" && llm.On(e.compat.SupportsReasoningEffort) {
		e.Raw(`,"reasoning_effort":`).String(effort)
	}
}

func (e *encoder) messages(req llm.Request) {
	e.Raw(`,"messages":[`)
	if strings.TrimSpace(req.System) != "" {
		role := "system"
		if req.Model.Reasoning && llm.On(e.compat.SupportsDeveloperRole) {
			role = "developer"
		}
		e.Item(`{"role":`).String(role)
		e.content([]llm.Block{llm.Text(req.System)}, true)
	}
	turns := e.arrange(wire.History(req, wire.Rules{ValidID: e.validID, KeepThinking: keepThinking, MaxImage: maxImage}))
	e.cacheMarker = wire.MessageCacheMarker(req)
	previous, last := wire.CachePoints(turns, req.Cache)
	for i, turn := range turns {
		switch turn.Role {
		case llm.Assistant:
			e.assistant(turn.Content)
			continue
		case llm.ToolResult:
			e.Item(`{"role":"tool","tool_call_id":`).String(turn.CallID)
			if llm.On(e.compat.RequiresToolResultName) {
				e.Raw(`,"name":`).String(turn.ToolName)
			}
		default:
			e.Item(`{"role":"user"`)
		}
		e.content(turn.Content, i == previous || i == last)
	}
	e.Raw("]")
}

func (e *encoder) validID(id string) bool {
	if llm.On(e.compat.RequiresMistralToolIDs) {
		return len(id) == 9 && wire.IsName(id) && !strings.ContainsAny(id, "_-")
	}
	return id != "" && len(id) <= maxCallID && !strings.ContainsFunc(id, func(r rune) bool { return r <= ' ' || r > '~' })
}

// arrange inserts and merges turns so that their order is one that the server accepts.
func (e *encoder) arrange(turns []wire.Turn) []wire.Turn {
	arranged := make([]wire.Turn, 0, len(turns))
	for _, turn := range wire.MoveResultImages(turns) {
		var before llm.Role
		if len(arranged) > 0 && turn.Role == llm.User {
			before = arranged[len(arranged)-1].Role
		}
		if before == llm.ToolResult && llm.On(e.compat.RequiresAssistantAfterToolResult) {
			arranged = append(arranged, wire.Turn{Role: llm.Assistant, Content: []llm.Block{llm.Text("I have the results.")}})
		}
		arranged = wire.Append(arranged, turn, e.compat)
	}
	return arranged
}

// content writes a message's content and closes the message. With cache markers, every message is a list of parts,
// so that its shape does not change when the marker moves to a later message.
func (e *encoder) content(blocks []llm.Block, marked bool) {
	markers := e.compat.CacheControlFormat == "anthropic"
	if !markers && !slices.ContainsFunc(blocks, llm.Block.IsImage) {
		e.Raw(`,"content":`).String(llm.JoinText(blocks)).Raw("}")
		return
	}
	e.Raw(`,"content":[`)
	for i, b := range blocks {
		if b.IsImage() {
			e.Item(`{"type":"image_url","image_url":{"url":`).DataURL(&b).Raw("}")
		} else {
			e.Item(`{"type":"text","text":`).String(b.Text)
		}
		if markers && marked && i == len(blocks)-1 {
			e.Raw(e.cacheMarker)
		}
		e.Raw("}")
	}
	e.Raw("]}")
}

func (e *encoder) assistant(blocks []llm.Block) {
	e.Item(`{"role":"assistant","content":`).String(llm.JoinText(blocks))
	e.reasoning(blocks)
	calls := 0
	for i := range blocks {
		b := &blocks[i]
		if b.Type != llm.ToolCallBlock {
			continue
		}
		if calls++; calls == 1 {
			e.Raw(`,"tool_calls":[`)
		}
		e.Item(`{"id":`).String(b.ID).Raw(`,"type":"function","function":{"name":`).String(b.Name)
		e.Raw(`,"arguments":`).String(wire.Arguments(b.Arguments)).Raw("}")
		signature := b.ThoughtSignature
		if signature == "" && calls == 1 && llm.On(e.compat.RequiresThoughtSignature) {
			signature = wire.SkipSignature
		}
		if signature != "" {
			e.Raw(`,"extra_content":{"google":{"thought_signature":`).String(signature).Raw("}}")
		}
		e.Raw("}")
	}
	if calls > 0 {
		e.Raw("]")
	}
	e.Raw("}")
}
