package provider

import (
	"strings"
	"testing"

	"chela/internal/core/llm"
	"chela/internal/testkit/fakemodel"
)

func TestStreamsTextThinkingAndParallelCalls(t *testing.T) {
	eachAPI(t, func(r *rig) {
		const text, thinking = "Reading 两个 files 🙂 now.", "Two files are needed here."
		m := r.ask(fakemodel.Reply{Text: text, Thinking: thinking, Calls: reads(`{"path": "a.txt"}`, `{"path":"乙.txt"}`)})
		r.equal("text", []string{m.Text(), r.shown}, []string{text, text})
		r.equal("thinking", []string{m.Content[0].Thinking, r.thought}, []string{thinking, thinking})
		r.equal("arguments", argumentsOf(m), []string{`{"path":"a.txt"}`, `{"path":"乙.txt"}`})
		r.equal("stop", m.StopReason, llm.StopToolUse)
		r.equal("origin", m.MadeBy(r.req.Model), true)
		body, _ := Encode(r.req)
		r.equal("body", string(r.LastRequest().Body), string(body))
	})
}

func TestCallsDecideWhateverTheFinishReason(t *testing.T) {
	eachAPI(t, func(r *rig) {
		for _, finish := range []fakemodel.Finish{fakemodel.Stop, fakemodel.Length, "something_new"} {
			m := r.ask(fakemodel.Reply{Calls: reads(`{"a":1}`), Finish: finish})
			r.equal(string(finish), []any{m.StopReason, m.Calls()[0].Malformed}, []any{llm.StopToolUse, ""})
		}
		r.equal("no calls", r.ask(fakemodel.Reply{Text: "x", Finish: fakemodel.ToolUse}).StopReason, llm.StopEnd)
		r.equal("length", r.ask(fakemodel.Reply{Text: "x", Finish: fakemodel.Length}).StopReason, llm.StopLength)
	})
}

func TestBrokenArgumentsAreNeverCompleted(t *testing.T) {
	eachAPI(t, func(r *rig) {
		for _, c := range []struct {
			args   string
			finish fakemodel.Finish
			want   string
		}{
			{`{"path":"a.txt","content":"hel`, fakemodel.Length, "smaller call"},
			{`{"path":"a.txt","content":"hel`, fakemodel.ToolUse, "smaller call"},
			{``, fakemodel.Length, "cut off"},
			{`{path: 'a'}`, fakemodel.ToolUse, "not valid JSON"},
			{`{"a":1}{"a":2}`, fakemodel.ToolUse, "not one JSON object"},
			{`[1]`, fakemodel.ToolUse, "not one JSON object"},
			{`{"a":` + strings.Repeat("[", 20_000), fakemodel.ToolUse, "not valid JSON"},
		} {
			m := r.step(fakemodel.Reply{Calls: reads(`{"ok":1}`, c.args), Finish: c.finish})
			r.equal("arguments", argumentsOf(m), []string{`{"ok":1}`, `{}`})
			if calls := m.Calls(); calls[0].Malformed != "" || !strings.Contains(calls[1].Malformed, c.want) {
				r.Errorf("%.40s: malformed is %q, want %q", c.args, calls[1].Malformed, c.want)
			}
		}
		r.sent()
	})
}

func TestNoArgumentsAreAnEmptyObject(t *testing.T) {
	eachAPI(t, func(r *rig) {
		r.withTool()
		m := r.step(fakemodel.Reply{Calls: reads("", "null", " ", `"{\"twice\":1}"`)})
		r.equal("stored", argumentsOf(m), []string{"{}", "{}", "{}", `{"twice":1}`})
		r.equal("malformed", strings.Contains(show(m), "malformed"), false)
		r.equal("replayed", r.sent().Messages[1].Calls[0].Args, "{}")
	})
}

func TestCallIDsAreUniqueInAMessage(t *testing.T) {
	eachAPI(t, func(r *rig) {
		calls := r.ask(fakemodel.Reply{Calls: []fakemodel.Call{{ID: "x", Name: "a"}, {ID: "x", Name: "b"}}}).Calls()
		if len(calls) != 2 || calls[0].ID != "x" || calls[1].ID == "x" || calls[1].ID == "" {
			r.Errorf("calls: %+v", calls)
		}
	})
}

func TestAnIncompleteStreamYieldsNothing(t *testing.T) {
	eachAPI(t, func(r *rig) {
		long := reads(`{"content":"` + strings.Repeat("x", 200) + `"}`)
		r.fails(fakemodel.Reply{Calls: long, Cut: true}, llm.Transient, "broke")
		r.fails(fakemodel.Reply{Calls: long, Error: "Overloaded"}, llm.Transient, "Overloaded")
		r.fails(fakemodel.Reply{Raw: "\n"}, llm.Transient, "empty body")
		r.fails(fakemodel.Reply{Raw: ": waiting\n\n"}, llm.Transient, "empty body")
		r.fails(fakemodel.Reply{Raw: "<html><title>Sign in</title></html>"}, llm.Transient, "reads: Sign in")
		r.fails(fakemodel.Reply{Raw: "{\n\"ok\":true}"}, llm.Transient, "not a model's reply")
		r.fails(fakemodel.Reply{Raw: `{"error":{"code":429,"message":"slow"}}`}, llm.RateLimit, "slow")
		r.fails(fakemodel.Reply{Raw: "event: error\ndata: upstream died\n\n"}, llm.Transient, "upstream died")
		half := `{"type":"content_block_delta","delta":{"type":"text_delta","text":"ha"},"choices":[{"delta":{"content":"ha"}}]}`
		r.fails(events(half), llm.Transient, "ended before")
		r.fails(events(half, `{"error":{"message":"boom"}}`, "[DONE]"), llm.Transient, "boom")
		r.fails(events(half, `{"error":"prompt is too long"}`), llm.Overflow, "too long")
		r.fails(events(half[:30], half, "[DONE]"), llm.Transient, "not JSON")
	})
}

func TestThinkTagsNeverReachTheText(t *testing.T) {
	eachAPI(t, func(r *rig) {
		for _, c := range []struct {
			mode, in, text, thinking string
			resets                   int
		}{
			{"", "\n<think>a secret plan</think>\n\nThe answer.", "The answer.", "a secret plan", 0},
			{"", "<think>never closed", "", "never closed", 0},
			{"", "a secret plan\n</think>\nThe answer.", "The answer.", "a secret plan\n", 1},
			{"open", "a secret plan</think>The answer.", "The answer.", "a secret plan", 0},
			{"off", "<think>x</think>", "<think>x</think>", "", 0},
		} {
			r.req.Model.Compat.ThinkTags = c.mode
			m := r.step(fakemodel.Reply{Text: c.in})
			r.equal(c.in, []any{m.Text(), r.shown, m.Content[0].Thinking, r.thought, r.resets}, []any{c.text, c.text, c.thinking, c.thinking, c.resets})
		}
		r.equal("replayed", strings.Contains(string(r.sent().Body), "secret"), false)

		r.req.Model.Compat.ThinkTags = "open"
		r.equal("parsed by the server", r.ask(fakemodel.Reply{Thinking: "hm", Text: "yes"}).Text(), "yes")
	})
}

func TestAFiveMegabyteLineIsReadWhole(t *testing.T) {
	eachAPI(t, func(r *rig) {
		big := strings.Repeat("长x", 5<<20/4)
		line := map[string]string{
			fakemodel.OpenAI:    chunk(`{"content":"#"}`),
			fakemodel.Anthropic: `{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"#"}}`,
			fakemodel.Responses: `{"type":"response.output_text.delta","delta":"#"}`,
			fakemodel.Gemini:    `{"candidates":[{"content":{"parts":[{"text":"#"}]}}]}`,
			fakemodel.Ollama:    `{"message":{"content":"#"},"done":true}`,
		}[r.req.Model.API]
		line = strings.Replace(line, "#", big, 1)
		reply := events(line, "[DONE]")
		if r.over(fakemodel.Ollama) {
			reply.Raw = line
		} else if r.over(fakemodel.Bedrock) { // it has frames, and no lines
			reply = fakemodel.Reply{Text: big}
		}
		r.equal("whole", r.ask(reply).Text() == big, true)
	})
}

func TestAnAnswerThatWasNotStreamed(t *testing.T) {
	bodies := map[string]string{
		fakemodel.OpenAI: `{"choices":[{"finish_reason":"stop","message":{"content":"hello","tool_calls":[
			{"id":"a","function":{"name":"read","arguments":"{\"n\":1}"}}, {"id":"b","function":{"name":"read","arguments":{"n":2}}}]}}],

			"usage":{"prompt_tokens":7,"completion_tokens":3}}`,
		fakemodel.Anthropic: `{"content":[{"type":"text","text":"hello"},{"type":"tool_use","id":"a","name":"read","input":{"n":1}},
			{"type":"tool_use","id":"b","name":"read","input":{"n":2}}],"stop_reason":"tool_use","usage":{"input_tokens":7,"output_tokens":3}}`,
		fakemodel.Responses: `{"status":"completed","error":null,"output":[{"type":"message","content":[{"type":"output_text","text":"hello"}]},
			{"type":"function_call","call_id":"a","name":"read","arguments":"{\"n\":1}"},
			{"type":"function_call","call_id":"b","name":"read","arguments":"{\"n\":2}"}],"usage":{"input_tokens":7,"output_tokens":3}}`,
		fakemodel.Gemini: `[{"candidates":[{"content":{"parts":[{"text":"hello"},{"functionCall":{"name":"read","args":{"n":1}}}]}}]},
			{"candidates":[{"content":{"parts":[{"functionCall":{"name":"read","args":{"n":2}}}]},"finishReason":"STOP"}],
			"usageMetadata":{"promptTokenCount":7,"candidatesTokenCount":3}}]`,
		fakemodel.Ollama: `{"message":{"content":"hello","tool_calls":[{"function":{"name":"read","arguments":{"n":1}}},
			{"function":{"name":"read","arguments":{"n":2}}}]},"done":true,"prompt_eval_count":7,"eval_count":3}`,
	}
	eachAPI(t, func(r *rig) {
		if r.over(fakemodel.Bedrock) {
			r.Skip("it always streams")
		}
		m := r.ask(fakemodel.Reply{Raw: "\n \n" + bodies[r.req.Model.API]})
		r.equal("reply", []any{r.shown, argumentsOf(m), m.Usage.Total}, []any{"hello", []string{`{"n":1}`, `{"n":2}`}, 10})
	})
}

func TestUsageCountsCachedTokensOnce(t *testing.T) {
	eachAPI(t, func(r *rig) {
		r.req.Model.Price = llm.Price{Input: 3, Output: 15, CacheRead: 0.3, CacheWrite: 3.75}
		usage := llm.Usage{Input: 1000, CacheRead: 140_000, CacheWrite: 9000, Output: 50}
		if r.over(fakemodel.Gemini, fakemodel.Ollama) { // neither counts what it writes to its cache
			usage.CacheWrite = 0
		}
		if r.over(fakemodel.Ollama) {
			usage.CacheRead = 0
		}
		r.equal("usage", r.ask(fakemodel.Reply{Text: "x", Usage: &usage}).Usage, usage.Priced(r.req.Model.Price))
	})
}

func TestUsageIsEstimatedWhenZero(t *testing.T) {
	eachAPI(t, func(r *rig) {
		r.req.System = strings.Repeat("word", 1000)
		u := r.ask(fakemodel.Reply{Text: strings.Repeat("word", 100), Usage: &llm.Usage{}}).Usage
		r.equal("usage", []any{u.Estimated, u.Input / 100, u.Output / 100}, []any{true, 10, 1})
	})
}

func TestSilentOverflow(t *testing.T) {
	eachAPI(t, func(r *rig) {
		over := fakemodel.Reply{Text: "x", Usage: &llm.Usage{Input: 1, CacheRead: 200_000, Output: 1}}
		r.equal("prompt", r.fails(over, llm.Overflow, "200001").PromptTokens, 200_001)
		r.fails(fakemodel.Reply{Finish: fakemodel.Length, Usage: &llm.Usage{Input: 199_990, Output: 10}}, llm.Overflow, "no room")
		// The server runs with a far smaller window than the model's description has.
		r.fails(fakemodel.Reply{Finish: fakemodel.Length, Usage: &llm.Usage{Input: 4095, Output: 1}}, llm.Overflow, "contextWindow")
		if r.over(fakemodel.OpenAI, fakemodel.Anthropic) {
			r.fails(fakemodel.Reply{Finish: "model_context_window_exceeded"}, llm.Overflow, "no room")
		}

		hiddenReasoning := fakemodel.Reply{Finish: fakemodel.Length, Usage: &llm.Usage{Input: 10, Output: 8192}}
		r.equal("output limit", r.ask(hiddenReasoning).StopReason, llm.StopLength)
		r.req.Model.WindowSource = "default"
		r.equal("guessed window", r.ask(over).Text(), "x")
	})
}

func TestRefusal(t *testing.T) {
	eachAPI(t, func(r *rig) {
		if !r.over(fakemodel.Ollama) { // it has no filter
			r.fails(fakemodel.Reply{Text: "Well", Finish: fakemodel.Refusal}, llm.Refused, "")
		}
	})
	r := newRig(t, fakemodel.OpenAI)
	r.fails(events(chunk(`{"refusal":"I can"}`), chunk(`{"refusal":"not."}`), "[DONE]"), llm.Refused, "I cannot.")
}
