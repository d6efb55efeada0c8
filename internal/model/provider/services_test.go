package provider

import (
	"encoding/json"
	"strings"
	"testing"

	"chela/internal/core/llm"
	"chela/internal/testkit/fakemodel"
)

func (r *rig) offer(schema string) {
	r.req.Tools = []llm.ToolSpec{{Name: "read", Schema: json.RawMessage(schema)}}
}

func TestACallWrittenAsTextIsACall(t *testing.T) {
	eachAPI(t, func(r *rig) {
		r.offer(`{"properties":{"a":{"type":"integer"}}}`)
		const written = "<tool_call>\n<function=read>\n<parameter=a>\n1\n</parameter>\n</function>\n</tool_call>"
		m := r.step(fakemodel.Reply{Text: "Checking.\n" + written})
		r.equal("call", []any{argumentsOf(m), m.StopReason, m.Text(), r.shown}, []any{[]string{`{"a":1}`}, llm.StopToolUse, "Checking.\n", "Checking.\n"})

		m = r.step(fakemodel.Reply{Text: written[:45], Finish: fakemodel.Length})
		r.equal("cut off", []any{argumentsOf(m), m.Calls()[0].Malformed != "", r.shown}, []any{[]string{"{}"}, true, ""})

		m = r.step(fakemodel.Reply{Text: written, Calls: reads(`{"a":1}`)})
		r.equal("parsed by the server too", []any{argumentsOf(m), r.shown}, []any{[]string{`{"a":1}`}, ""})
		r.sent()
	})
}

func TestPaddedAndRepeatedFragmentsMakeOneCall(t *testing.T) {
	const whole = `{"a":"x"}`
	r := newRig(t, fakemodel.OpenAI)
	for _, fragments := range [][]string{
		{"{}", `{"a":`, `"x"}`}, {"{}", whole}, {whole, "{}"}, {"null", whole}, {`""`, whole}, {whole, whole}, {`{"a":`, `"x"}`, `{"a": "x"}`},
		{`{"a`, `{"a":"x`, whole}, {`{"`, `a":`, whole}, {"{}", `{"a`, whole}, {" ", whole, "\n"},
	} {
		for _, head := range []string{`"function":{`, `"id":"c1","function":{"name":"read",`} {
			var chunks []string
			for i, fragment := range fragments {
				fields := head
				if i == 0 {
					fields = `"id":"c1","function":{"name":"read",`
				}
				chunks = append(chunks, chunk(`{"tool_calls":[{"index":0,`+fields+`"arguments":`+show(fragment)+`}}]}`))
			}
			r.equal(show(fragments)+head, argumentsOf(r.ask(events(append(chunks, "[DONE]")...))), []string{whole})
		}
	}
	for _, broken := range []string{`{}{"a":"x`, whole + `{"a":"x","b":`} {
		r.equal(broken, r.ask(fakemodel.Reply{Calls: reads(broken)}).Calls()[0].Malformed != "", true)
	}
	r.offer("{}")
	m := r.ask(events(chunk(`{"tool_calls":[{"index":0,"id":"c1","function":{"name":"re"}}]}`),
		chunk(`{"tool_calls":[{"index":0,"function":{"name":"ad","arguments":"{}"}}]}`), "[DONE]"))
	r.equal("a name in pieces", m.Calls(), []llm.Block{call("c1", "{}")})
}

func TestEntitiesAreDecodedOnlyWhereTheModelWritesThem(t *testing.T) {
	const args = `{"a":["x &amp;&amp; &quot;y&#39; &amp;lt; ?b=1&copy=2"]}`
	eachAPI(t, func(r *rig) {
		r.equal("by default", argumentsOf(r.ask(fakemodel.Reply{Calls: reads(args)})), []string{args})
		r.req.Model.Compat.ToolCallArgumentsEncoding = "html-entities"
		r.equal("decoded", argumentsOf(r.ask(fakemodel.Reply{Calls: reads(args)})), []string{`{"a":["x && \"y' &lt; ?b=1&copy=2"]}`})
	})
}

func TestAReportedCostWinsOverThePrice(t *testing.T) {
	r := newRig(t, fakemodel.OpenAI)
	r.req.Model.Price = llm.Price{Input: 1e6}
	for fields, want := range map[string]float64{
		`"cost":0.25`: 0.25, `"cost":0`: 0, `"cost":null`: 10, `"cost":-1`: 10,
		`"cost":0.25,"cost_details":{"upstream_inference_cost":0.25}`:             0.25,
		`"cost":0.25,"is_byok":true,"cost_details":{"upstream_inference_cost":5}`: 5.25,
	} {
		m := r.ask(events(chunk(`{"content":"hi"}`), `{"choices":[],"usage":{"prompt_tokens":10,"completion_tokens":1,`+fields+`}}`, "[DONE]"))
		r.equal(fields, m.Usage.Cost.Total, want)
	}
}

func TestAFailedToolMayReturnAPicture(t *testing.T) {
	eachAPI(t, func(r *rig) {
		failed := result("a", picture(pixel))
		failed.IsError = true
		r.add(assistant(call("a", "{}"), call("b", "{}")), failed, result("b", llm.Text("done")))
		images := 0
		for _, m := range r.sent().Messages {
			images += m.Images
		}
		r.equal("images", images, 1)
	})
}

func TestPatternsAreLeftToTheTool(t *testing.T) {
	eachAPI(t, func(r *rig) {
		r.offer(`{"type":"object","properties":{"pattern":{"type":"array","items":{"type":"string","pattern":"^(?!\\.)\\p{L}+$"}}}}`)
		r.equal("schema", r.sent().Tools[0].Schema, `{"properties":{"pattern":{"items":{"type":"string"},"type":"array"}},"type":"object"}`)
	})
}

func TestMoonshotGetsSchemasThatItTakes(t *testing.T) {
	r := newRig(t, fakemodel.OpenAI, fakemodel.Moonshot)
	r.req.Model.ID = "moonshotai/kimi-k2.6"
	for property, keeps := range map[string]string{
		`true`: `"number"`, `{"description":"any"}`: `"any"`, `{"enum":["a"]}`: `"type":"string"`, `{"$ref":"other.json"}`: "anyOf", `{"type":"array"}`: "items",
		`{"type":"string","anyOf":[{"const":"a"},{"format":"uri"}]}`:                                            `{"format":"uri","type":"string"}`,
		`{"type":"object","properties":{"b":{}},"anyOf":[{"required":["b"]},{"properties":{"c":{"const":1}}}]}`: `"c":{"const":1,"type":"number"}`,
		`{"oneOf":[{"type":"null"},{"properties":{"b":{}},"required":["b","gone"]}]}`:                           `"required":["b"]`,
		`{"allOf":[{"properties":{"b":{}}},{"properties":{"c":{}}}]}`:                                           `"c":`,
		`{"type":["array","null"],"items":{},"anyOf":[{"minItems":1}]}`:                                         "items",
		`{"type":"object","additionalProperties":{}}`:                                                           "additionalProperties",
	} {
		for _, schema := range []string{
			`{"type":"object","properties":{"a":` + property + `},"required":["a","gone"]}`,
			`{"anyOf":[{"properties":{"a":` + property + `}},{"properties":{"a":{"type":"boolean"}}}]}`,
		} {
			r.offer(schema)
			if sent := r.sent().Tools[0].Schema; !strings.Contains(sent, keeps) || !strings.Contains(sent, "any") && strings.Contains(schema, `"boolean"`) {
				t.Errorf("%s became %s", schema, sent)
			}
		}
	}
}

func TestOnlyAnthropicIsAskedForArgumentsAsTheyAreWritten(t *testing.T) {
	r := newRig(t, fakemodel.Anthropic)
	r.offer("{}")
	eager := func() bool { return r.sent().Get("tools.0.eager_input_streaming").Bool() }
	r.equal("a compatible server", eager(), false)
	r.req.Model.Provider = "anthropic"
	r.equal("Anthropic", eager(), true)
	r.req.Model.Compat.SupportsEagerToolInputStreaming = new(false)
	r.equal("switched off", eager(), false)
}

func TestASessionHeaderNamesTheConversationAndHidesItsKey(t *testing.T) {
	r := newRig(t, fakemodel.OpenAI)
	r.req.Model.SessionHeader, r.req.CacheKey = "X-Session", "+15550100"
	first := r.sent().Header.Get("X-Session")
	r.equal("header", []any{len(first), r.sent().Header.Get("X-Session")}, []any{32, first})
}
