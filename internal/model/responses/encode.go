// Package responses speaks the OpenAI Responses API, with nothing stored at the provider.
package responses

import (
	"net/url"
	"strings"

	"github.com/tidwall/gjson"

	"chela/internal/core/llm"
	"chela/internal/model/wire"
)

// This API's values of llm.Model.API. Azure's differs in its address and its key header.
const (
	Name      = "openai-responses"
	AzureName = "azure-openai-responses"
)

const (
	maxImage  = 20 << 20
	minOutput = 16
	// inNamespace marks a call as one of the group that holds the tools, since a plan takes them only in groups.
	inNamespace = `,"namespace":"chela"`
)

// Protocol is the Responses API, and AzureProtocol is Azure's variant of it.
var (
	Protocol      = wire.Protocol{Name: Name, Encode: encode, NewDecoder: newDecoder, SetPath: setPath, MaxTools: 128}
	AzureProtocol = wire.Protocol{Name: AzureName, Encode: encode, NewDecoder: newDecoder, SetPath: setPath, MaxTools: 128, KeyHeader: "Api-Key"}
)

// setPath accepts a base URL with or without /responses, or the address of an Azure resource.
func setPath(u *url.URL, model llm.Model) {
	if model.API == AzureName && !u.Query().Has("api-version") && (u.Path == "" || u.Path == "/openai") {
		u.Path = "/openai/v1"
	}
	u.Path = strings.TrimSuffix(u.Path, "/responses") + "/responses"
}

// encode sends the whole conversation, with the model's reasoning in its encrypted form.
func encode(req llm.Request) []byte {
	compat := req.Model.Compat
	e := encoder{wire.NewJSON(req), req.Model.Plan}
	e.Raw(`{"model":`).String(req.Model.ID).Raw(`,"stream":true`)
	if len(req.Tools) > 0 {
		e.Raw(`,"tools":[`)
		if e.plan {
			e.Raw(`{"type":"namespace","name":"chela","description":"Your tools.","tools":[`)
		}
		for _, t := range req.Tools {
			e.Item(`{"type":"function","name":`).String(t.Name).Raw(`,"description":`).String(t.Description)
			e.Raw(`,"parameters":`).Value(string(t.Schema)).Raw(`,"strict":false}`)
		}
		if e.plan {
			e.Raw("]}")
		}
		e.Raw("]")
	}
	if strings.TrimSpace(req.System) != "" {
		e.Raw(`,"instructions":`).String(req.System)
	}
	e.input(req)
	if limit := outputLimit(req); limit > 0 {
		e.Raw(`,"max_output_tokens":`).Int(max(limit, minOutput))
	}
	if !llm.Off(compat.SupportsStore) {
		e.Raw(`,"store":false`)
	}
	e.CacheFields(req)
	if req.Model.Reasoning {
		e.Raw(`,"include":["reasoning.encrypted_content"]`)
	}
	on, set := wire.ThinkingEnabled(req)
	if effort := wire.Effort(req); set && effort != "" && !llm.Off(compat.SupportsReasoningEffort) {
		e.Raw(`,"reasoning":{"effort":`).String(effort)
		if on && !llm.Off(compat.SupportsReasoningSummary) {
			e.Raw(`,"summary":"auto"`)
		}
		e.Raw("}")
	}
	return e.Raw("}").Bytes()
}

// outputLimit returns the limit that a request states, or 0. A plan takes none.
func outputLimit(req llm.Request) int {
	if req.Model.Plan {
		return 0
	}
	return wire.MaxTokens(req, 0)
}

// A block's signature fields hold what is needed to send its output item back:
//   - reasoning: the item itself, as ThinkingSignature;
//   - a message: its id and phase as a JSON object, in TextSignature, or in ThinkingSignature
//     for commentary that is kept out of the reply;
//   - a call: its item id, as ThoughtSignature.

func isCommentary(b *llm.Block) bool { return strings.HasPrefix(b.ThinkingSignature, `{"phase":`) }

func keepThinking(b llm.Block, stale bool) bool {
	if isCommentary(&b) {
		return strings.TrimSpace(b.Thinking) != ""
	}
	return !stale && wire.IsObject(b.ThinkingSignature) && gjson.Get(b.ThinkingSignature, "encrypted_content").Str != ""
}

type encoder struct {
	*wire.JSON
	plan bool
}

func (e encoder) input(req llm.Request) {
	e.Raw(`,"input":[`)
	for _, turn := range wire.MoveResultImages(wire.History(req, wire.Rules{ValidID: wire.IsName, KeepThinking: keepThinking, MaxImage: maxImage})) {
		switch turn.Role {
		case llm.Assistant:
			e.assistant(turn.Content)
		case llm.ToolResult:
			e.Item(`{"type":"function_call_output","call_id":`).String(turn.CallID).Raw(`,"output":`).String(llm.JoinText(turn.Content)).Raw("}")
		default:
			e.user(turn.Content)
		}
	}
	e.Raw("]")
}

func (e encoder) user(blocks []llm.Block) {
	e.Item(`{"type":"message","role":"user","content":[`)
	for i := range blocks {
		if b := &blocks[i]; b.Type == llm.ImageBlock {
			e.Item(`{"type":"input_image","detail":"auto","image_url":`).DataURL(b).Raw("}")
		} else {
			e.Item(`{"type":"input_text","text":`).String(b.Text).Raw("}")
		}
	}
	e.Raw("]}")
}

// assistant writes an assistant turn. It sends a reasoning item only together with the item that followed it, and
// an item's id only after its reasoning, because the server refuses either without the other.
func (e encoder) assistant(blocks []llm.Block) {
	isReasoning := func(b *llm.Block) bool { return b.Type == llm.ThinkingBlock && !isCommentary(b) }
	for isReasoning(&blocks[len(blocks)-1]) { // a turn is never reasoning alone
		blocks = blocks[:len(blocks)-1]
	}
	reasoned := false
	for i := range blocks {
		switch b := &blocks[i]; {
		case isReasoning(b):
			reasoned = true
			e.Item("").Value(b.ThinkingSignature)
		case b.Type == llm.ToolCallBlock:
			e.Item(`{"type":"function_call"`)
			e.id(b.ThoughtSignature, "fc", reasoned)
			if e.plan {
				e.Raw(inNamespace)
			}
			e.Raw(`,"call_id":`).String(b.ID).Raw(`,"name":`).String(b.Name).Raw(`,"arguments":`).String(wire.Arguments(b.Arguments)).Raw("}")
		default:
			signature := b.TextSignature + b.ThinkingSignature
			e.Item(`{"type":"message","role":"assistant"`)
			e.id(gjson.Get(signature, "id").Str, "msg", reasoned)
			if phase := gjson.Get(signature, "phase").Str; phase != "" {
				e.Raw(`,"phase":`).String(phase)
			}
			e.Raw(`,"status":"completed","content":[{"type":"output_text","annotations":[],"text":`).String(b.Text + b.Thinking).Raw("}]}")
		}
	}
}

func (e encoder) id(id, prefix string, reasoned bool) {
	if reasoned && strings.HasPrefix(id, prefix) && wire.IsName(id) {
		e.Raw(`,"id":`).String(id)
	}
}
