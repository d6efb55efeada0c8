package provider

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"chela/internal/core/llm"
	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
)

func spec(name, schema string) llm.ToolSpec {
	return llm.ToolSpec{Name: name, Schema: json.RawMessage(schema)}
}

// repairs holds schemas, and what is sent in their place.
func repairs() map[string]string {
	const empty = `{"properties":{},"type":"object"}`
	with := func(properties string) string { return `{"properties":{` + properties + `},"type":"object"}` }
	return map[string]string{
		``: empty, `true`: empty, `{"type":"object"}`: empty, `{"$ref":"#"}`: empty, `{"properties":null,"required":null,"enum":[{}]}`: empty,
		`{"type":"object","properties":{"z":{},"$x":false}}`:                                                                with(`"z":{}`),
		`{"type":"object","properties":{"z":{},"a":{}}}`:                                                                    `{"type":"object","properties":{"z":{},"a":{}}}`,
		with(`"type":{"type":"array","maxItems":9007199254740993}`):                                                         with(`"type":{"items":{},"maxItems":9007199254740993,"type":"array"}`),
		with(`"a":true,"b":{"type":["array","null"],"items":true}`):                                                         with(`"a":{},"b":{"items":{},"type":["array","null"]}`),
		with(`"a":{"type":"int","required":true,"default":{"type":"array"}}`):                                               with(`"a":{"default":{"type":"array"}}`),
		with(`"a":{"type":"array","items":[{"type":"string"}]}`):                                                            with(`"a":{"items":{"anyOf":[{"type":"string"}]},"type":"array"}`),
		with(`"a":{"$ref":"#/nothing"},"b":{"$ref":"other.json","title":"B"}`):                                              with(`"a":{},"b":{"title":"B"}`),
		`{"anyOf":[{"properties":{"k":{"const":1},"a":{}}},{"properties":{"k":{"const":2}}}]}`:                              with(`"a":{},"k":{"anyOf":[{"const":1},{"const":2}]}`),
		`{"oneOf":[{"$ref":"#/$defs/a~1b"}],"$defs":{"a/b":{"anyOf":[{"properties":{"a":{}}}]}}}`:                           with(`"a":{}`),
		`{"allOf":[{"properties":{"a":{}},"required":["a"]}]}`:                                                              `{"properties":{"a":{}},"required":["a"],"type":"object"}`,
		`{"$ref":"#/definitions/n","definitions":{"n":{"type":"object","properties":{"next":{"$ref":"#/definitions/n"}}}}}`: with(`"next":{"type":"object"}`),
	}
}

func TestSchemasThatProvidersRefuseAreRepaired(t *testing.T) {
	eachAPI(t, func(r *rig) {
		for schema, want := range repairs() {
			r.req.Tools = []llm.ToolSpec{spec("t", schema)}
			r.equal(schema, r.sent().Tools[0].Schema, want)
		}
		r.req.Tools = []llm.ToolSpec{spec("t", `{"$schema":"x","type":"object","properties":{"dry-run":{}},"required":["gone"]}`)}
		r.equal("changed for Google alone", r.sent().Tools[0].Schema != string(r.req.Tools[0].Schema), r.over(fakemodel.Gemini))
	})
}

func TestReferencesThatMultiplyAreCutShort(t *testing.T) {
	var defs []string
	for i := range 40 {
		defs = append(defs, fmt.Sprintf(`"d%d":{"type":"object","properties":{"a":{"$ref":"#/$defs/d%d"},"b":{"$ref":"#/$defs/d%[2]d"}}}`, i, i+1))
	}
	r := newRig(t, fakemodel.Gemini)
	r.req.Tools = []llm.ToolSpec{spec("t", `{"$ref":"#/$defs/d0","$defs":{`+strings.Join(defs, ",")+`}}`)}
	if schema := r.sent().Tools[0].Schema; len(schema) > 2000 || !strings.Contains(schema, `"b"`) {
		t.Errorf("sent %d bytes: %.200s", len(schema), schema)
	}
}

func TestRefusedNamesAreChangedThereAndBack(t *testing.T) {
	eachAPI(t, func(r *rig) {
		const name = "3d.files/查找"
		const own = `{"ids[]":[1],"rows":[{"$top":2,"top":3}],"free":{"ids[]":4,"ids":5},"byName":{"x":{"a b":6}}}`
		r.req.Tools = []llm.ToolSpec{spec(name, `{"required":["ids[]"],"$defs":{"row":{"properties":{"$top":{},"top":{}}}},"properties":{
			"ids[]":{"type":"array"},"rows":{"items":{"$ref":"#/$defs/row"}},"free":{},"byName":{"additionalProperties":{"properties":{"a b":{}}}}}}`)}
		offered := r.sent().Tools[0]
		_, top, _ := strings.Cut(offered.Schema, `"top_`)
		sent := `{"ids":[1],"rows":[{"top_` + top[:6] + `":2,"top":3}],"free":{"ids[]":4,"ids":5},"byName":{"x":{"a_b":6}}}`
		r.equal("required", strings.Contains(offered.Schema, `"required":["ids"]`), true)

		c := r.step(fakemodel.Reply{Calls: []fakemodel.Call{{Name: offered.Name, Args: sent}}}).Calls()[0]
		r.equal("for the tool", []string{c.Name, string(c.Arguments)}, []string{name, own})
		stored := show(r.req.Messages)
		replayed := r.sent().Messages[1].Calls[0]
		r.equal("for the model", []string{replayed.Name, replayed.Args}, []string{offered.Name, sent})
		r.equal("history", show(r.req.Messages), stored)

		long := strings.Repeat("x", 70)
		r.req.Tools = []llm.ToolSpec{{Name: "a.b"}, {Name: "a/b"}, {Name: "a_b"}, {Name: long + "1"}, {Name: long + "2"}, {Name: "查"}}
		for i, alias := range r.sent().ToolNames() {
			r.equal(alias, r.ask(fakemodel.Reply{Calls: []fakemodel.Call{{Name: alias}}}).Calls()[0].Name, r.req.Tools[i].Name)
		}
	})
}

func TestAHopelessToolLeavesTheOthersWorking(t *testing.T) {
	eachAPI(t, func(r *rig) {
		good := conversation(r.req.Model, 0).Tools
		r.equal("no warnings", len(Skipped(r.req.Model, good)), 0)
		for why, bad := range map[string]llm.ToolSpec{
			"not a JSON object": spec("z", `{"type":`), "must be an object": spec("z", `{"type":"string"}`), "its name": good[len(good)-1],
			"nested": spec("z", strings.Repeat(`{"items":`, 200)+"{}"+strings.Repeat("}", 200)), "larger": spec("z", strings.Repeat(" ", 2<<20)),
		} {
			r.req.Tools = append(slices.Clip(good), bad)
			r.equal("offered", len(r.sent().Tools), len(good))
			if warnings := Skipped(r.req.Model, r.req.Tools); len(warnings) != 1 || !strings.Contains(warnings[0], why) || !strings.Contains(warnings[0], bad.Name) {
				r.Errorf("warnings %q lack %q", warnings, why)
			}
		}
	})
}

func TestToolsPastTheLimitAreThoseOfServers(t *testing.T) {
	eachAPI(t, func(r *rig) {
		for i := range 150 {
			r.req.Tools = append(r.req.Tools, llm.ToolSpec{Name: fmt.Sprintf("git__%03d", i)})
		}
		r.req.Tools = append(r.req.Tools, llm.ToolSpec{Name: "write"})
		names, warnings := r.sent().ToolNames(), strings.Join(Skipped(r.req.Model, r.req.Tools), "")
		if r.over(fakemodel.Anthropic, fakemodel.Ollama, fakemodel.Bedrock) {
			r.equal("no limit", []any{len(names), warnings}, []any{151, ""})
		} else {
			r.equal("limit", []any{len(names), names[127], strings.Contains(warnings, "git__127")}, []any{128, "write", true})
		}
	})
}

// FuzzSchema checks that whatever schema is not skipped is one that a strict server takes.
func FuzzSchema(f *testing.F) {
	for schema := range repairs() {
		f.Add(schema)
	}
	server := fakemodel.Start(fakemodel.NoRecord)
	defer server.Close()
	client := New(noEnv)
	defer client.Close()
	f.Fuzz(func(t *testing.T, schema string) {
		for _, api := range []string{fakemodel.Anthropic, fakemodel.Gemini} {
			req := llm.Request{Model: server.Model(api), Tools: []llm.ToolSpec{spec("read", schema)},
				Messages: []llm.Message{llm.UserText("hi"), assistant(call("a", schema)), result("a")}}
			_, err := client.Stream(t.Context(), req, nil)
			check.Must(t, err)
		}
	})
}

func BenchmarkFitTwelveSoundTools(b *testing.B) {
	req := conversation(llm.Model{API: fakemodel.OpenAI}, 0)
	b.ReportAllocs()
	for b.Loop() {
		Skipped(req.Model, req.Tools)
	}
}
