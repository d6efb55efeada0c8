package provider

import (
	"strings"
	"testing"

	"chela/internal/core/llm"
	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
)

func TestParallelCallsHoweverTheyAreNumbered(t *testing.T) {
	piece := func(fields, name, args string) string {
		return chunk(`{"tool_calls":[{` + fields + `"function":{"name":"` + name + `","arguments":` + show(args) + `}}]}`)
	}
	const head, one, two = `{"n":`, `{"n":1}`, `{"n":2}`
	for name, pieces := range map[string][]string{
		"no index":       {piece(`"id":"a",`, "read", head), piece(``, "", `1}`), piece(`"id":"b",`, "read", head), piece(``, "", `2}`)},
		"all index 0":    {piece(`"index":0,"id":"a",`, "read", one), piece(`"index":0,"id":"b",`, "read", head), piece(`"index":0,`, "", `2}`)},
		"empty ids":      {piece(`"index":0,"id":"",`, "read", one), piece(`"index":1,"id":"",`, "read", two)},
		"nothing to go":  {piece(``, "read", one), piece(``, "read", ""), piece(``, "", two)},
		"all the same":   {piece(`"index":0,"id":"a",`, "read", one), piece(`"index":0,"id":"a",`, "read", two)},
		"interleaved":    {piece(`"index":0,"id":"a",`, "read", head), piece(`"index":1,"id":"b",`, "read", head), piece(`"index":0,`, "", `1}`), piece(`"index":1,`, "", `2}`)},
		"woven by id":    {piece(`"id":"a",`, "read", head), piece(`"id":"b",`, "read", head), piece(`"id":"a",`, "", `1}`), piece(`"id":"b",`, "", `2}`)},
		"repeated name":  {piece(`"index":0,"id":"a",`, "read", head), piece(`"index":0,"id":"a",`, "read", `1}`), piece(`"index":0,"id":"a",`, "read", ""), piece(`"index":1,`, "read", two)},
		"name, no id":    {piece(`"index":0,"id":"a",`, "read", one), piece(`"index":0,`, "read", ""), piece(`"index":1,`, "read", two)},
		"changing ids":   {piece(`"index":0,"id":"a",`, "read", head), piece(`"index":0,"id":"z",`, "", `1}`), piece(`"index":1,"id":"b",`, "read", two)},
		"late name":      {piece(`"index":3,`, "", one), piece(`"index":3,`, "read", ""), piece(`"index":7,`, "read", two)},
		"unnamed second": {piece(`"index":0,"id":"a",`, "read", one), piece(`"index":0,"id":"b",`, "", ""), piece(`"index":0,`, "read", two)},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, fakemodel.OpenAI)
			m := r.step(events(append(pieces, "[DONE]")...))
			r.equal("arguments", argumentsOf(m), []string{one, two})
			if calls := m.Calls(); calls[0].ID == "" || calls[1].ID == "" || calls[0].ID == calls[1].ID || calls[0].Name != "read" || calls[1].Name != "read" {
				t.Errorf("calls: %+v", calls)
			}
			r.sent()
		})
	}
}

func TestStreamsAsServersFrameThem(t *testing.T) {
	hi, stop := chunk(`{"content":"hi"}`), `{"choices":[{"finish_reason":"stop"}]}`
	r := newRig(t, fakemodel.OpenAI)
	for name, raw := range map[string]string{
		"finish reason alone":    events(hi, stop).Raw,
		"DONE alone":             events(hi, "[DONE]").Raw,
		"no last line end":       "data: " + hi + "\n\ndata: " + stop,
		"BOM, CRLF, no space":    "\ufeffdata:" + hi + "\r\n\r\ndata:[DONE]\r\n\r\n",
		"CR":                     "data: " + hi + "\r\rdata: [DONE]\r\r",
		"no blank lines":         "data: " + hi + "\ndata: " + stop + "\n",
		"comments and fields":    ": OPENROUTER PROCESSING\n\nid: 1\nretry: 5\n" + events("ping", hi, `{"error":null,"choices":[]}`, stop).Raw,
		"data over two lines":    "data: {\"choices\":\r\ndata: [{\"delta\":{\"content\":\"hi\"}}]}\r\n\r\ndata: [DONE]\n\n",
		"cut after the finish":   events(hi, stop).Raw + `data: {"usage":{"prom`,
		"content as parts":       events(chunk(`{"content":[{"type":"thinking","thinking":[{"text":"hm"}]},{"type":"text","text":"hi"}]}`), stop).Raw,
		"null everywhere":        events(chunk(`{"content":"hi","tool_calls":null,"function_call":null,"refusal":null,"reasoning":null}`), stop).Raw,
		"message repeats deltas": events(`{"choices":[{"delta":{"content":"hi"},"message":{"content":"hi"}}]}`, stop).Raw,
	} {
		m := r.ask(fakemodel.Reply{Raw: raw})
		r.equal(name, []any{m.Text(), m.StopReason}, []any{"hi", llm.StopEnd})
	}
	r.fails(events(hi, `{"choices":[{"finish_reason":"error"}]}`), llm.Transient, "finish reason error")
	r.fails(events(`{"choices":[{"error":{"code":402,"message":"pay"}}]}`), llm.Billing, "pay")
}

func TestUsageWhereverItIs(t *testing.T) {
	r := newRig(t, fakemodel.OpenAI)
	for _, usage := range []string{
		`{"choices":[{"usage":{"prompt_tokens":10,"cached_tokens":4,"completion_tokens":2}}]}`,
		`{"usage":{"prompt_tokens":10,"prompt_cache_hit_tokens":4,"completion_tokens":1,"total_tokens":12}}`,
		`{"x_groq":{"usage":{"prompt_tokens":10,"prompt_tokens_details":{"cached_tokens":4},"completion_tokens":2}}}`,
		`{"timings":{"cache_n":4,"prompt_n":6,"predicted_n":2}}`,
	} {
		m := r.ask(events(chunk(`{"content":"x"}`), usage, `{"usage":{"prompt_tokens":0}}`, "[DONE]"))
		r.equal(usage, m.Usage, llm.Usage{Input: 6, CacheRead: 4, Output: 2, Total: 12})
	}
}

func TestReasoningGoesBackAsItCame(t *testing.T) {
	r := newRig(t, fakemodel.OpenAI)
	r.step(events(chunk(`{"reasoning_content":"a","reasoning":"a"}`), chunk(`{"content":"x"}`), chunk(`{"reasoning_content":"b"}`), chunk(`{"content":"y"}`), "[DONE]"))
	r.step(events(chunk(`{"reasoning":"c","content":"x"}`), "[DONE]"))
	r.step(events(
		chunk(`{"reasoning":"d","reasoning_details":[{"type":"reasoning.text","index":0,"text":"d","signature":null}]}`),
		chunk(`{"reasoning_details":[{"type":"reasoning.text","index":0,"text":"e"},{"type":"reasoning.text","index":0,"signature":"s"}]}`),
		chunk(`{"reasoning_details":[{"type":"reasoning.encrypted","index":0,"data":"z"}]}`),
		chunk(`{"tool_calls":[{"id":"a","function":{"name":"read"},"extra_content":{"google":{"thought_signature":"g"}}}]}`), "[DONE]"))
	r.equal("shown", r.thought, "de")
	sent := r.sent()
	r.equal("reasoning_content", sent.Get("messages.2").Raw, `{"role":"assistant","content":"xy","reasoning_content":"ab"}`)
	r.equal("reasoning", sent.Get("messages.4").Raw, `{"role":"assistant","content":"x","reasoning":"c"}`)
	r.equal("details", sent.Get("messages.6.reasoning_details").Raw,
		`[{"index":0,"signature":"s","text":"de","type":"reasoning.text"},{"data":"z","index":0,"type":"reasoning.encrypted"}]`)
	const signature = "messages.6.tool_calls.0.extra_content.google.thought_signature"
	r.equal("thought signature", sent.Get(signature).Str, "g")

	r.req.Messages[5].Stale = true
	r.equal("stale details", r.sent().Get("messages.6.reasoning_details").Exists(), false)
	r.req.Model.ID, r.req.Model.Compat.RequiresThoughtSignature = "other", new(true)
	r.equal("foreign call", r.sent().Get(signature).Str, "skip_thought_signature_validator")
}

func TestDeepSeekGetsReasoningOnEveryCall(t *testing.T) {
	r := newRig(t, fakemodel.OpenAI, fakemodel.DeepSeek)
	r.req.Model.Compat.RequiresReasoningContent = new(true)
	r.add(assistant(llm.Block{Type: llm.ThinkingBlock, Thinking: "foreign", ThinkingSignature: "reasoning_content"}, call("a", "{}")), result("a"))
	r.step(fakemodel.Reply{Thinking: "own", Calls: reads("{}")})
	r.equal("reasoning", r.sent().Get("messages.#.reasoning_content").Raw, `["","own"]`)
}

func TestUnknownServersGetAMinimalBody(t *testing.T) {
	r := newRig(t, fakemodel.OpenAI, fakemodel.Minimal)
	r.req.CacheKey, r.req.Thinking, r.req.Tools = "session", "high", []llm.ToolSpec{}
	r.sent()
	r.fails(fakemodel.Reply{Status: 500, Error: "Conversation roles must alternate"}, llm.Invalid, "compat.requiresAlternatingRoles")
	r.req.Model.Compat.RequiresAlternatingRoles = new(true)
	r.add(llm.UserText("again"), assistant(call("a", "{}")), result("a", picture(pixel)), llm.UserText("and"))
	r.sent()
	r.fails(fakemodel.Reply{Status: 400, Raw: `{"error":{"message":"Unknown parameter","param":"prompt_cache_key"}}`}, llm.Invalid, "prompt_cache_key")

	r.req.Tools, r.req.Model.Compat.SupportsTools = []llm.ToolSpec{{Name: "read"}}, new(false)
	r.equal("tools", r.sent().Get("tools").Exists(), false)
}

func TestAnthropicBlocksKeepTheirOrder(t *testing.T) {
	start := func(index, block string) string {
		return `{"type":"content_block_start","index":` + index + `,"content_block":` + block + `}`
	}
	r := newRig(t, fakemodel.Anthropic)
	m := r.ask(events(
		`{"type":"message_start","message":{"usage":{"input_tokens":5,"output_tokens":1}}}`,
		start("0", `{"type":"thinking","thinking":""}`), `{"type":"content_block_delta","index":0,"delta":{"type":"signature_delta","signature":"s"}}`,
		start("1", `{"type":"redacted_thinking","data":"r"}`), start("2", `{"type":"text","text":"a"}`), `{"type":"novel"}`,
		start("3", `{"type":"server_tool_use"}`), `{"type":"content_block_delta","index":3,"delta":{"type":"input_json_delta","partial_json":"{"}}`,
		start("4", `{"type":"tool_use","id":"t","name":"read","input":{}}`), start("5", `{"type":"text","text":"b"}`),
		`{"type":"message_delta","delta":{"stop_reason":"pause_turn"},"usage":{"input_tokens":null,"output_tokens":9}}`))
	r.equal("usage", m.Usage, llm.Usage{Input: 5, Output: 9, Total: 14})
	r.add(m, result("t"))
	body, _ := Encode(r.req)
	const want = `[{"type":"thinking","thinking":"","signature":"s"},{"type":"redacted_thinking","data":"r"},{"type":"text","text":"a"},` +
		`{"type":"tool_use","id":"t","name":"read","input":{}},{"type":"text","text":"b"}]`
	check.Contains(t, string(body), want)
}

func TestThinkingLevels(t *testing.T) {
	effort := llm.Compat{SupportsReasoningEffort: new(true)}
	format := func(name string) llm.Compat { return llm.Compat{ThinkingFormat: name} }
	efforts := func(names ...string) llm.Compat {
		return llm.Compat{SupportsReasoningEffort: new(true), SupportedReasoningEfforts: names}
	}
	adaptive := llm.Compat{AdaptiveThinking: new(true)}
	const openAI, anthropic = fakemodel.OpenAI, fakemodel.Anthropic
	for _, c := range []struct {
		api    string
		compat llm.Compat
		level  llm.ThinkingLevel
		want   string
	}{
		{openAI, effort, "", ``},
		{openAI, effort, "adaptive", ``},
		{openAI, effort, "ultra", `,"reasoning_effort":"high"`},
		{openAI, effort, "off", `,"reasoning_effort":"low"`},
		{openAI, efforts("none", "high", "max"), "off", `,"reasoning_effort":"none"`},
		{openAI, efforts("none", "high", "max"), "low", `,"reasoning_effort":"high"`},
		{openAI, efforts("none"), "", `,"reasoning_effort":"none"`},
		{openAI, llm.Compat{SupportsReasoningEffort: new(true), ReasoningEffortMap: map[string]string{"low": "default"}}, "low", `,"reasoning_effort":"default"`},
		{openAI, format("openrouter"), "medium", `,"reasoning":{"effort":"medium"}`},
		{openAI, format("openrouter"), "off", `,"reasoning":{"enabled":false}`},
		{openAI, llm.Compat{ThinkingFormat: "deepseek", SupportsReasoningEffort: new(true)}, "high", `,"thinking":{"type":"enabled"},"reasoning_effort":"high"`},
		{openAI, llm.Compat{ThinkingFormat: "zai", SupportsReasoningEffort: new(true)}, "off", `,"thinking":{"type":"disabled"}`},
		{openAI, format("together"), "low", `,"reasoning":{"enabled":true}`},
		{openAI, format("qwen"), "off", `,"enable_thinking":false`},
		{openAI, format("qwen-chat-template"), "low", `,"chat_template_kwargs":{"enable_thinking":true}`},
		{anthropic, llm.Compat{}, "", ``},
		{anthropic, llm.Compat{}, "off", `,"thinking":{"type":"disabled"}`},
		{anthropic, llm.Compat{}, "low", `,"thinking":{"type":"enabled","budget_tokens":2048}`},
		{anthropic, llm.Compat{}, "max", `,"thinking":{"type":"enabled","budget_tokens":6144}`},
		{anthropic, adaptive, "adaptive", `,"thinking":{"type":"adaptive","display":"summarized"}`},
		{anthropic, llm.Compat{AdaptiveThinking: new(true), ReasoningEffortMap: map[string]string{"off": "low"}}, "off",
			`,"thinking":{"type":"adaptive","display":"summarized"},"output_config":{"effort":"low"}`},
	} {
		r := newRig(t, c.api)
		r.req.Model.Compat, r.req.Thinking = c.compat, c.level
		_, settings, _ := strings.Cut(string(r.sent().Body), `"max_tokens":8192`)
		r.equal(show(c.compat)+string(c.level), settings, c.want+"}")

		r.req.Model.Reasoning = false
		r.equal("a model that does not reason", strings.HasSuffix(string(r.sent().Body), `8192}`), true)
	}
}
