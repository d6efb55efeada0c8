// Package google speaks the Gemini API.
package google

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"chela/internal/core/llm"
	"chela/internal/model/wire"
)

// Name is this API's value of llm.Model.API.
const Name = "google-generative-ai"

const maxImage = 15 << 20 // a request may have 20 MB

// Protocol is the Gemini API.
var Protocol = wire.Protocol{
	Name: Name, Encode: encode, NewDecoder: newDecoder, SetPath: setPath,
	KeyHeader: "X-Goog-Api-Key", MaxTools: 128,
	ModelsURL: func(baseURL string) string { return baseURL + "/models?pageSize=1000" },
}

func modelID(model llm.Model) string { return strings.TrimPrefix(model.ID, "models/") }

// setPath accepts a base URL with or without the API's version.
func setPath(u *url.URL, model llm.Model) {
	u.Path = strings.TrimSuffix(cmp.Or(u.Path, "/v1beta"), "/models") + "/models/" + modelID(model) + ":streamGenerateContent"
	query := u.Query()
	query.Set("alt", "sse")
	u.RawQuery = query.Encode()
}

// encode describes tools in JSON Schema, which loses less than the API's older subset of OpenAPI.
func encode(req llm.Request) []byte {
	e := encoder{JSON: wire.NewJSON(req), gemini2: strings.HasPrefix(modelID(req.Model), "gemini-2")}
	e.Raw("{")
	if len(req.Tools) > 0 {
		e.Raw(`"tools":[{"functionDeclarations":[`)
		for _, t := range req.Tools {
			e.Item(`{"name":`).String(t.Name).Raw(`,"description":`).String(t.Description).Raw(`,"parametersJsonSchema":`).Value(string(t.Schema)).Raw("}")
		}
		e.Raw("]}],")
	}
	if strings.TrimSpace(req.System) != "" {
		e.Raw(`"systemInstruction":{"parts":[{"text":`).String(req.System).Raw("}]},")
	}
	e.contents(req)
	limit := wire.MaxTokens(req, wire.DefaultMaxTokens)
	e.Raw(`,"generationConfig":{"maxOutputTokens":`).Int(limit)
	e.thinking(req, limit)
	return e.Raw("}}").Bytes()
}

type encoder struct {
	*wire.JSON
	gemini2 bool // Gemini 2 takes a budget in place of a level, and does not demand signatures
}

// contents puts the results of a batch into one turn, with nothing else in it.
func (e encoder) contents(req llm.Request) {
	turns := wire.MoveResultImages(wire.History(req, wire.Rules{
		ValidID: wire.IsName, MaxImage: maxImage, NoGIF: true,
		KeepThinking: func(b llm.Block, stale bool) bool { return b.ThinkingSignature != "" && !stale },
	}))
	if len(turns) > 0 && turns[0].Role == llm.Assistant {
		turns = slices.Insert(turns, 0, wire.Turn{Role: llm.User, Content: []llm.Block{llm.Text("(the conversation begins)")}})
	}
	isResult := func(i int) bool { return i >= 0 && i < len(turns) && turns[i].Role == llm.ToolResult }
	e.Raw(`"contents":[`)
	for i, turn := range turns {
		switch {
		case turn.Role == llm.Assistant:
			e.Item(`{"role":"model","parts":[`)
		case !isResult(i) || !isResult(i-1):
			e.Item(`{"role":"user","parts":[`)
		}
		if isResult(i) {
			e.result(turn)
		} else {
			e.parts(turn.Content)
		}
		if !isResult(i) || !isResult(i+1) {
			e.Raw("]}")
		}
	}
	e.Raw("]")
}

func (e encoder) result(turn wire.Turn) {
	field := `,"response":{"output":`
	if turn.IsError {
		field = `,"response":{"error":`
	}
	e.Item(`{"functionResponse":{"id":`).String(turn.CallID).Raw(`,"name":`).String(functionName(turn.ToolName))
	e.Raw(field).String(llm.JoinText(turn.Content)).Raw("}}}")
}

// functionName makes the name in a past call valid for Gemini. The call may be to a tool that is no
// longer offered.
func functionName(name string) string {
	if name[0] <= '9' { // a digit or a hyphen
		return "_" + name[:min(len(name), 63)]
	}
	return name
}

func (e encoder) parts(blocks []llm.Block) {
	first := true
	for i := range blocks {
		var signature string
		switch b := &blocks[i]; b.Type {
		case llm.ImageBlock:
			e.Item(`{"inlineData":{"mimeType":`).String(b.MimeType).Raw(`,"data":`).String(b.Data).Raw("}")
		case llm.ToolCallBlock:
			e.Item(`{"functionCall":{"id":`).String(b.ID).Raw(`,"name":`).String(functionName(b.Name)).Raw(`,"args":`).Raw(wire.Arguments(b.Arguments)).Raw("}")
			if signature = b.ThoughtSignature; signature == "" && first && !e.gemini2 {
				signature = wire.SkipSignature
			}
			first = false
		case llm.ThinkingBlock:
			e.Item(`{"thought":true,"text":`).String(b.Thinking)
			signature = b.ThinkingSignature
		default:
			e.Item(`{"text":`).String(b.Text)
			signature = b.TextSignature
		}
		if signature != "" {
			e.Raw(`,"thoughtSignature":`).String(signature)
		}
		e.Raw("}")
	}
}

// thinking writes the thinking settings. Most Gemini models cannot stop thinking, so "off" becomes their minimum.
func (e encoder) thinking(req llm.Request, limit int) {
	on, set := wire.ThinkingEnabled(req)
	if !set {
		return
	}
	e.Raw(`,"thinkingConfig":{"includeThoughts":`).Bool(on)
	const minProBudget, maxFlashBudget, minLiteBudget = 128, 24576, 512
	switch effort := wire.Effort(req); {
	case effort == "":
	case e.gemini2 && on:
		e.Raw(`,"thinkingBudget":`).Int(max(min(wire.Budget(req.Thinking), maxFlashBudget, limit-limit/4), minLiteBudget))
	case e.gemini2 && strings.Contains(req.Model.ID, "-pro"):
		e.Raw(`,"thinkingBudget":`).Int(minProBudget)
	case e.gemini2 || effort == "none":
		e.Raw(`,"thinkingBudget":0`)
	default:
		e.Raw(`,"thinkingLevel":`).String(strings.ToUpper(effort))
	}
	e.Raw("}")
}
