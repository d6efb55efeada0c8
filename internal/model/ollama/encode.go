// Package ollama speaks Ollama's own chat API, the only one of its APIs that can set the window.
package ollama

import (
	"net/url"
	"strings"

	"chela/internal/core/llm"
	"chela/internal/model/wire"
)

// Name is this API's value of llm.Model.API.
const Name = "ollama"

const (
	maxImage = 20 << 20
	// thinkingSignature marks reasoning that arrived in Ollama's thinking field, so that it is sent back there.
	thinkingSignature = "thinking"
)

// Protocol is Ollama's chat API.
var Protocol = wire.Protocol{
	Name: Name, Encode: encode, NewDecoder: newDecoder, SetPath: setPath, JSONLines: true,
	ModelsURL: func(baseURL string) string { return strings.TrimSuffix(baseURL, "/v1") + "/v1/models" },
}

// setPath accepts the server's address with or without the path of one of its APIs.
func setPath(u *url.URL, _ llm.Model) {
	for _, suffix := range []string{"/api/chat", "/api", "/v1"} {
		u.Path = strings.TrimSuffix(u.Path, suffix)
	}
	u.Path += "/api/chat"
}

// encode sets the model's window, and asks Ollama to fail instead of silently dropping old messages.
func encode(req llm.Request) []byte {
	j := wire.NewJSON(req)
	j.Raw(`{"model":`).String(req.Model.ID).Raw(`,"stream":true`).FunctionTools(req.Tools).Raw(`,"messages":[`)
	if strings.TrimSpace(req.System) != "" {
		j.Item(`{"role":"system","content":`).String(req.System).Raw("}")
	}
	for _, turn := range turns(req) {
		message(j, turn)
	}
	j.Raw(`],"options":{"num_predict":`).Int(wire.MaxTokens(req, wire.DefaultMaxTokens))
	if req.Model.ContextWindow > 0 {
		j.Raw(`,"num_ctx":`).Int(req.Model.ContextWindow)
	}
	j.Raw(`},"truncate":false,"shift":false`)
	switch on, set := wire.ThinkingEnabled(req); {
	case !set:
	case strings.Contains(req.Model.ID, "gpt-oss"): // gpt-oss takes a level and cannot turn thinking off; other models refuse a level
		if effort := wire.Effort(req); effort != "" {
			j.Raw(`,"think":`).String(strings.Replace(effort, "none", "low", 1))
		}
	default:
		j.Raw(`,"think":`).Bool(on)
	}
	return j.Raw("}").Bytes()
}

func turns(req llm.Request) []wire.Turn {
	return wire.MoveResultImages(wire.History(req, wire.Rules{
		ValidID: wire.IsName, MaxImage: maxImage, NoGIF: true,
		KeepThinking: func(b llm.Block, _ bool) bool { return b.ThinkingSignature == thinkingSignature },
	}))
}

func message(j *wire.JSON, turn wire.Turn) {
	if turn.Role == llm.ToolResult {
		j.Item(`{"role":"tool","tool_call_id":`).String(turn.CallID).Raw(`,"tool_name":`).String(turn.ToolName)
	} else {
		j.Item(`{"role":`).String(string(turn.Role))
	}
	j.Raw(`,"content":`).String(llm.JoinText(turn.Content))
	var thinking strings.Builder
	var images, calls []*llm.Block
	for i := range turn.Content {
		switch b := &turn.Content[i]; b.Type {
		case llm.ThinkingBlock:
			thinking.WriteString(b.Thinking)
		case llm.ImageBlock:
			images = append(images, b)
		case llm.ToolCallBlock:
			calls = append(calls, b)
		}
	}
	if thinking.Len() > 0 {
		j.Raw(`,"thinking":`).String(thinking.String())
	}
	if len(images) > 0 {
		j.Raw(`,"images":[`)
		for _, b := range images {
			j.Item("").String(b.Data)
		}
		j.Raw("]")
	}
	if len(calls) > 0 {
		j.Raw(`,"tool_calls":[`)
		for _, b := range calls {
			j.Item(`{"id":`).String(b.ID).Raw(`,"function":{"name":`).String(b.Name).Raw(`,"arguments":`).Raw(wire.Arguments(b.Arguments)).Raw("}}")
		}
		j.Raw("]")
	}
	j.Raw("}")
}
