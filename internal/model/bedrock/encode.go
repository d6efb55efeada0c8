// Package bedrock speaks Amazon Bedrock's Converse API.
package bedrock

import (
	"net/url"
	"strings"

	"chela/internal/core/llm"
	"chela/internal/model/anthropic"
	"chela/internal/model/wire"
)

// Name is this API's value of llm.Model.API.
const Name = "bedrock-converse-stream"

const maxImage = 5_000_000 // 3.75 MB in base64

// Protocol is the ConverseStream operation.
var Protocol = wire.Protocol{Name: Name, Encode: encode, NewDecoder: newDecoder, SetPath: setPath, Unframe: unframe}

// setPath escapes the model's id as the AWS SDKs do. It may be an ARN, with colons and a slash.
func setPath(u *url.URL, model llm.Model) {
	u.RawPath = u.EscapedPath() + "/model/" + strings.ReplaceAll(url.PathEscape(model.ID), ":", "%3A") + "/converse-stream"
	u.Path += "/model/" + model.ID + "/converse-stream"
}

type encoder struct {
	*wire.JSON
	claude   bool
	hasTools bool
}

// isClaude also knows Claude behind an ARN that does not name it, by the switches that the catalogue gave it.
func isClaude(model llm.Model) bool {
	return strings.Contains(model.ID, "claude") || model.Compat.AdaptiveThinking != nil
}

// encode uses all four cache points that a request may have, as the Messages API does.
func encode(req llm.Request) []byte {
	e := encoder{JSON: wire.NewJSON(req), claude: isClaude(req.Model), hasTools: len(req.Tools) > 0}
	point := cachePoint(req.Model, wire.CacheMarker(req))
	e.Raw("{")
	if e.hasTools {
		e.Raw(`"toolConfig":{"tools":[`)
		for _, t := range req.Tools {
			e.Item(`{"toolSpec":{"name":`).String(t.Name)
			if t.Description != "" {
				e.Raw(`,"description":`).String(t.Description)
			}
			e.Raw(`,"inputSchema":{"json":`).Value(string(t.Schema)).Raw("}}}")
		}
		e.Raw(point).Raw("]},")
	}
	if strings.TrimSpace(req.System) != "" {
		e.Raw(`"system":[{"text":`).String(req.System).Raw("}").Raw(point).Raw("],")
	}
	turns := wire.History(req, wire.Rules{ValidID: wire.IsName, MaxImage: maxImage, KeepThinking: func(b llm.Block, stale bool) bool {
		return b.ThinkingSignature != "" && !stale
	}})
	if e.claude { // Few other models take an image inside a result.
		e.messages(req, wire.MoveErrorImages(turns))
	} else {
		e.messages(req, wire.MoveResultImages(turns))
	}
	limit := wire.MaxTokens(req, wire.DefaultMaxTokens)
	e.Raw(`,"inferenceConfig":{"maxTokens":`).Int(limit).Raw("}")
	var thinking wire.JSON
	if anthropic.WriteThinking(&thinking, req, turns, limit); e.claude && len(thinking.Bytes()) > 0 {
		e.Raw(`,"additionalModelRequestFields":{`).Raw(string(thinking.Bytes()[1:])).Raw("}")
	}
	return e.Raw("}").Bytes()
}

// cachePoint returns the list item, after a comma, that stands for one of Anthropic's cache markers. A model that has
// no cache refuses it.
func cachePoint(model llm.Model, marker string) string {
	switch {
	case marker == "" || model.Compat.CacheControlFormat != "anthropic":
		return ""
	case strings.Contains(marker, `"1h"`):
		return `,{"cachePoint":{"type":"default","ttl":"1h"}}`
	}
	return `,{"cachePoint":{"type":"default"}}`
}

// messages puts all that stands between two assistant turns into one user message, since roles must alternate.
func (e encoder) messages(req llm.Request, turns []wire.Turn) {
	previous, last := wire.CachePoints(turns, req.Cache)
	point := cachePoint(req.Model, wire.MessageCacheMarker(req))
	e.Raw(`"messages":[`)
	for i, turn := range turns {
		assistant := turn.Role == llm.Assistant
		switch {
		case assistant:
			e.Item(`{"role":"assistant","content":[`)
		case i == 0 || turns[i-1].Role == llm.Assistant:
			e.Item(`{"role":"user","content":[`)
		}
		switch {
		case turn.Role != llm.ToolResult:
			e.blocks(turn.Content)
		case e.hasTools:
			e.result(turn)
		default:
			e.blocks(append([]llm.Block{llm.Text("[The result of " + turn.ToolName + ":]")}, turn.Content...))
		}
		if i == previous || i == last {
			e.Raw(point)
		}
		if assistant || i == len(turns)-1 || turns[i+1].Role == llm.Assistant {
			e.Raw("]}")
		}
	}
	e.Raw("]")
}

func (e encoder) result(turn wire.Turn) {
	e.Item(`{"toolResult":{"toolUseId":`).String(turn.CallID)
	if turn.IsError && e.claude { // Most other models refuse the field.
		e.Raw(`,"status":"error"`)
	}
	e.Raw(`,"content":[`)
	e.blocks(turn.Content)
	e.Raw("]}}")
}

func (e encoder) blocks(blocks []llm.Block) {
	for i := range blocks {
		switch b := &blocks[i]; {
		case b.Type == llm.TextBlock:
			e.Item(`{"text":`).String(b.Text)
		case b.Type == llm.ImageBlock:
			e.Item(`{"image":{"format":`).String(strings.TrimPrefix(b.MimeType, "image/")).Raw(`,"source":{"bytes":`).String(b.Data).Raw("}}")
		case b.Type == llm.ToolCallBlock && e.hasTools:
			e.Item(`{"toolUse":{"toolUseId":`).String(b.ID).Raw(`,"name":`).String(b.Name).Raw(`,"input":`).Raw(wire.Arguments(b.Arguments)).Raw("}")
		case b.Type == llm.ToolCallBlock: // A request without tools may hold no calls or results.
			e.Item(`{"text":`).String("[I called " + b.Name + " with " + wire.Arguments(b.Arguments) + "]")
		case blocks[0].Type != llm.ThinkingBlock:
			continue // Reasoning is allowed only in a message that starts with it, which a merged message may not.
		case b.Redacted:
			e.Item(`{"reasoningContent":{"redactedContent":`).String(b.ThinkingSignature).Raw("}")
		default:
			e.Item(`{"reasoningContent":{"reasoningText":{"text":`).String(b.Thinking).Raw(`,"signature":`).String(b.ThinkingSignature).Raw("}}")
		}
		e.Raw("}")
	}
}
