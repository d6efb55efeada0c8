package provider

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"chela/internal/core/llm"
	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
)

// pixel is a PNG of one pixel.
const pixel = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="

func apis() []string {
	return []string{fakemodel.OpenAI, fakemodel.Anthropic, fakemodel.Responses, fakemodel.Gemini, fakemodel.Ollama, fakemodel.Bedrock}
}

func noEnv(string) string { return "" }

// rig is a client, a strict server and a conversation between them.
type rig struct {
	*testing.T
	*fakemodel.Server
	client *Client
	req    llm.Request

	shown, thought string // what the deltas of the last request add up to
	resets         int
}

func newRig(t *testing.T, api string, options ...fakemodel.Option) *rig {
	r := &rig{T: t, Server: fakemodel.New(t, options...), client: New(noEnv)}
	t.Cleanup(r.client.Close)
	r.req = llm.Request{Model: r.Model(api), System: "Be brief.", Messages: []llm.Message{llm.UserText("hi")}}
	return r
}

// eachAPI runs a test once for each protocol.
func eachAPI(t *testing.T, test func(r *rig), options ...fakemodel.Option) {
	for _, api := range apis() {
		t.Run(api, func(t *testing.T) { test(newRig(t, api, options...)) })
	}
}

// over reports whether the rig's API is one of these.
func (r *rig) over(apis ...string) bool { return slices.Contains(apis, r.req.Model.API) }

// withTool gives a request over Bedrock a tool, without which its calls and results are sent as text.
func (r *rig) withTool() {
	if r.over(fakemodel.Bedrock) {
		r.req.Tools = []llm.ToolSpec{{Name: "read"}}
	}
}

// limitField returns the path of the output limit in a request.
func (r *rig) limitField() string {
	return cmp.Or(map[string]string{
		fakemodel.Responses: "max_output_tokens", fakemodel.Gemini: "generationConfig.maxOutputTokens", fakemodel.Ollama: "options.num_predict",
		fakemodel.Bedrock: "inferenceConfig.maxTokens",
	}[r.req.Model.API], "max_tokens")
}

// upToSettings returns the start of a body, to the end of its last message.
func (r *rig) upToSettings(body string) string {
	field, _, _ := strings.Cut(r.limitField(), ".")
	return body[:strings.LastIndex(body, `],"`+field+`"`)]
}

func (r *rig) stream() (llm.Message, error) {
	r.shown, r.thought, r.resets = "", "", 0
	return r.client.Stream(r.Context(), r.req, func(d llm.Delta) {
		if d.Reset {
			r.shown, r.thought = "", ""
			r.resets++
		}
		r.shown += d.Text
		r.thought += d.Thinking
	})
}

// ask has the server give reply, and returns what the adapter made of it.
func (r *rig) ask(reply fakemodel.Reply) llm.Message {
	r.Helper()
	r.Play(reply)
	m, err := r.stream()
	check.Must(r, err)
	return m
}

// step adds the reply to the conversation, with what would follow it.
func (r *rig) step(reply fakemodel.Reply) llm.Message {
	r.Helper()
	m := r.ask(reply)
	r.add(m)
	for _, c := range m.Calls() {
		r.add(result(c.ID, llm.Text("done")))
	}
	if len(m.Calls()) == 0 {
		r.add(llm.UserText("go on"))
	}
	return m
}

func (r *rig) fails(reply fakemodel.Reply, kind llm.ErrorKind, fragment string) llm.Error {
	r.Helper()
	r.Play(reply)
	m, err := r.stream()
	e, ok := errors.AsType[*llm.Error](err)
	if !ok || e.Kind != kind || !strings.Contains(e.Error(), fragment) || len(m.Content) > 0 {
		r.Fatalf("got %+v and error %#v, want %s with %q", m.Content, err, kind, fragment)
	}
	return *e
}

func (r *rig) add(messages ...llm.Message) { r.req.Messages = append(r.req.Messages, messages...) }

// sent makes a request and returns it as the server saw it.
func (r *rig) sent() fakemodel.Request {
	r.Helper()
	r.ask(fakemodel.Reply{Text: "ok"})
	return r.LastRequest()
}

func (r *rig) equal(what string, got, want any) {
	r.Helper()
	check.Equal(r, show(got), show(want), what)
}

func show(v any) string {
	data, _ := json.Marshal(v)
	return string(data)
}

func key(secret string) llm.Key {
	return llm.Key{ID: "test", Secret: func(context.Context) (string, error) { return secret, nil }}
}

func assistant(blocks ...llm.Block) llm.Message {
	return llm.Message{Role: llm.Assistant, Content: blocks}
}

func madeBy(model llm.Model, blocks ...llm.Block) llm.Message {
	return llm.Message{Role: llm.Assistant, Content: blocks, API: model.API, Provider: model.Provider, Model: model.ID}
}

func call(id, args string) llm.Block {
	return llm.Block{Type: llm.ToolCallBlock, ID: id, Name: "read", Arguments: json.RawMessage(args)}
}

func result(id string, blocks ...llm.Block) llm.Message {
	return llm.Message{Role: llm.ToolResult, ToolCallID: id, ToolName: "read", Content: blocks}
}

func picture(data string) llm.Block {
	return llm.Block{Type: llm.ImageBlock, MimeType: "image/jpeg", Data: data}
}

func reads(args ...string) []fakemodel.Call {
	var calls []fakemodel.Call
	for _, a := range args {
		calls = append(calls, fakemodel.Call{Name: "read", Args: a})
	}
	return calls
}

func argumentsOf(m llm.Message) []string {
	var args []string
	for _, c := range m.Calls() {
		args = append(args, string(c.Arguments))
	}
	return args
}

func events(data ...string) fakemodel.Reply {
	return fakemodel.Reply{Raw: "data: " + strings.Join(data, "\n\ndata: ") + "\n\n"}
}

func chunk(delta string) string { return `{"choices":[{"delta":` + delta + `}]}` }
