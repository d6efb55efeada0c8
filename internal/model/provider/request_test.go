package provider

import (
	"bytes"
	"cmp"
	"encoding/json"
	"flag"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"chela/internal/core/llm"
	"chela/internal/model/wire"
	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
)

var update = flag.Bool("update", false, "rewrite the golden requests")

func mistral() llm.Compat {
	return llm.Compat{RequiresAlternatingRoles: new(true), RequiresMistralToolIDs: new(true), RequiresToolResultName: new(true), RequiresAssistantAfterToolResult: new(true)}
}

func TestGoldenRequests(t *testing.T) {
	for name, model := range map[string]llm.Model{
		"anthropic": {API: fakemodel.Anthropic},
		"minimal":   {API: fakemodel.OpenAI},
		"responses": {API: fakemodel.Responses, Compat: llm.Compat{SupportsPromptCacheKey: new(true)}},
		"gemini":    {API: fakemodel.Gemini},
		"ollama":    {API: fakemodel.Ollama, ContextWindow: 32768},
		"markers":   {API: fakemodel.OpenAI, Compat: llm.Compat{CacheControlFormat: "anthropic", ThinkingFormat: "openrouter"}},
		"mistral":   {API: fakemodel.OpenAI, Compat: mistral()},
		"openai": {API: fakemodel.OpenAI, Compat: llm.Compat{
			SupportsStore: new(true), SupportsDeveloperRole: new(true), SupportsUsageInStreaming: new(true),
			SupportsPromptCacheKey: new(true), SupportsReasoningEffort: new(true), MaxTokensField: "max_completion_tokens",
		}},
	} {
		model.ID, model.MaxTokens, model.Reasoning, model.Images = "m", 16000, true, true
		signature := cmp.Or(map[string]string{
			fakemodel.Responses: `{"type":"reasoning","id":"rs_1","summary":[],"encrypted_content":"c2ln"}`, fakemodel.Ollama: "thinking",
		}[model.API], "c2ln")
		failed := result("functions.read:1")
		failed.IsError, failed.Details = true, json.RawMessage(`{"private":1}`)
		body, err := Encode(llm.Request{
			Model: model, System: "Be brief.", Thinking: "medium", CacheKey: "agent:main:main",
			Tools: []llm.ToolSpec{{Name: "read", Description: "Reads.", Schema: json.RawMessage(`{"type": "object", "properties": {}}`)}},
			Messages: []llm.Message{
				llm.UserText("Look at <both>."),
				madeBy(model, llm.Block{Type: llm.ThinkingBlock, Thinking: "Two reads.", ThinkingSignature: signature}, call("call_1", `{"path":"a.png"}`), call("functions.read:1", `{}`)),
				result("call_1", llm.Text("A picture."), picture(pixel)), failed, llm.UserText("Quickly."),
			},
		})
		var got bytes.Buffer
		if err != nil || json.Indent(&got, append(body, '\n'), "", "  ") != nil {
			t.Fatalf("%s: %s (%v)", name, body, err)
		}
		path := "testdata/" + name + ".json"
		if *update {
			check.Must(t, os.WriteFile(path, got.Bytes(), 0o644))
		}
		if want, _ := os.ReadFile(path); got.String() != strings.ReplaceAll(string(want), "\r", "") {
			t.Errorf("%s differs; if that is meant, run with -update:\n%s", path, &got)
		}
	}
}

// grow appends the messages of one model call to a history, including the awkward cases that real histories have.
func grow(r *rig, random *rand.Rand) {
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	text := func() llm.Block {
		return llm.Text(pick("", " \n", "plain", "中文 \"q\" \\ \x00", "cut \xe4\xb8", "<&>"))
	}
	m := assistant(llm.Block{Type: llm.ThinkingBlock, Thinking: "foreign", ThinkingSignature: "sig"}, llm.Text("so"), text())
	for range random.IntN(4) {
		long := strings.Repeat("x", 70)
		c := call(pick("call_0", "functions.read:0", "functions.read.0", long+"a", long+"b", "abcdefghi", "编号"), pick(`{}`, `{ "a": "<b>" }`, `{"a":"\ud83d"}`))
		c.Name = pick("read", "made.up tool", "1st")
		m.Content = append(m.Content, c)
	}
	if random.IntN(5) == 0 {
		r.add(assistant(llm.Text("first"), text()))
	}
	r.add(m)
	for _, c := range m.Calls() {
		answer := result(c.ID, text())
		if answer.IsError = random.IntN(2) == 0; random.IntN(4) == 0 {
			answer.Content = append(answer.Content, picture(pick(pixel, "bm90IGFuIGltYWdl")))
		}
		r.add(answer)
	}
	if len(m.Calls()) == 0 || random.IntN(3) == 0 {
		r.add(llm.UserText("more"), llm.Message{Role: llm.User, Content: []llm.Block{text()}})
	}
}

func TestAnyHistoryIsAcceptedAndExtendsTheRequestBefore(t *testing.T) {
	for name, c := range map[string]struct {
		api    string
		option fakemodel.Option
		compat llm.Compat
	}{
		"anthropic": {api: fakemodel.Anthropic},
		"minimal":   {fakemodel.OpenAI, fakemodel.Minimal, llm.Compat{RequiresAlternatingRoles: new(true)}},
		"plain":     {api: fakemodel.OpenAI},
		"responses": {api: fakemodel.Responses},
		"gemini":    {api: fakemodel.Gemini},
		"ollama":    {api: fakemodel.Ollama},
		"markers":   {fakemodel.OpenAI, 0, llm.Compat{CacheControlFormat: "anthropic"}},
		"mistral":   {fakemodel.OpenAI, fakemodel.Mistral, mistral()},
		"deepseek":  {fakemodel.OpenAI, fakemodel.DeepSeek, llm.Compat{RequiresReasoningContent: new(true)}},
	} {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(3) {
				r, random := newRig(t, c.api, c.option), rand.New(rand.NewPCG(seed, 1))
				r.req.Model.Compat, r.req.Thinking = c.compat, "high"
				r.req.Model.ContextWindow, r.req.Model.WindowSource = 8500, "default" // so that the output limit moves
				before := ""
				for range 15 {
					grow(r, random)
					stored := show(r.req.Messages)
					body := strings.ReplaceAll(string(r.sent().Body), wire.CacheMarker(llm.Request{}), "")
					if !strings.HasPrefix(body, before) || strings.Contains(body, "foreign") {
						t.Fatalf("seed %d:\n%s\ndoes not extend\n%s", seed, body, before)
					}
					before = r.upToSettings(body)
					r.equal("history after encoding", show(r.req.Messages), stored)
				}
			}
		})
	}
}

func TestStoringHistoryDoesNotChangeTheRequest(t *testing.T) {
	eachAPI(t, func(r *rig) {
		r.withTool()
		r.add(assistant(call("a", "{ \"html\": \"<b>&\u2028\\n\", \"id\": 123456789012345678901 }")), result("a", llm.Text("cut \xe4\xb8")))
		r.step(fakemodel.Reply{Thinking: "a < b", Calls: reads(`{"x": "\u003c \ud83d!"}`)})
		before := r.sent()
		var stored []llm.Message
		check.Must(r, json.Unmarshal([]byte(show(r.req.Messages)), &stored))
		r.req.Messages = stored
		r.equal("body", string(r.sent().Body), string(before.Body))
		r.equal("broken text", before.Results()[0], "cut \uFFFD\uFFFD")
		r.equal("half a surrogate pair", before.Messages[3].Calls[0].Args, "{\"x\":\"< \uFFFD!\"}")
	})
}

func TestEmptyResultsSaySo(t *testing.T) {
	eachAPI(t, func(r *rig) {
		r.withTool()
		r.add(assistant(call("a", "{}"), call("b", "{}")), result("a"), result("b", llm.Text(" \n")))
		r.equal("results", r.sent().Results(), []string{"(no output)", "(no output)"})
	})
}

func TestThinkingIsReplayedOnlyToItsModel(t *testing.T) {
	eachAPI(t, func(r *rig) {
		r.req.Thinking = "low"
		r.step(fakemodel.Reply{Thinking: "my plan", Calls: reads("{}")})
		if r.over(fakemodel.Gemini) { // its reasoning travels in the call's signature
			r.equal("own", r.sent().Get("contents.1.parts.0.thoughtSignature").Str, r.req.Messages[1].Calls()[0].ThoughtSignature)
		} else {
			r.equal("own", r.sent().Messages[1].Thinking, "my plan")
		}
		r.req.Model.ID = "another"
		r.equal("foreign", strings.Contains(string(r.sent().Body), "my plan"), false)
		for _, api := range apis() {
			r.req.Model = r.Model(api)
			r.req.Model.Provider = "elsewhere"
			r.equal("over "+api, strings.Contains(string(r.sent().Body), "my plan"), false)
		}
	}, fakemodel.BindThinking)
}

func TestThinkingPausesForALoopThatLacksIt(t *testing.T) {
	r := newRig(t, fakemodel.Anthropic, fakemodel.BindThinking)
	r.req.Thinking = "low"
	thinks := func() bool { return r.sent().Get("thinking.budget_tokens").Exists() }
	r.step(fakemodel.Reply{Thinking: "plan", Calls: reads("{}")})
	r.step(fakemodel.Reply{Calls: reads("{}")})
	r.equal("in its own loop", thinks(), true)

	r.req.Messages[0], r.req.Messages[1].Stale = llm.UserText("a summary"), true
	r.equal("after a rewrite", thinks(), false)
	r.step(fakemodel.Reply{Text: "done"})
	r.equal("in the next turn", thinks(), true)
	r.req.MaxTokens = 1024
	r.equal("with no room", thinks(), false)
}

func TestImages(t *testing.T) {
	eachAPI(t, func(r *rig) {
		count := func() (images, notes int) {
			for _, m := range r.sent().Messages {
				images, notes = images+m.Images, notes+strings.Count(m.Text, "left out")
			}
			return images, notes
		}
		r.req.Messages[0].Content = []llm.Block{picture(pixel), picture("PHN2Zz48L3N2Zz4=")}
		r.add(assistant(call("a", "{}"), call("b", "{}")), result("a", picture(pixel)), result("b", picture(pixel[:40]+strings.Repeat("A", 20<<20))))
		images, notes := count()
		r.equal("with vision", []int{images, notes}, []int{2, 2})
		r.req.Model.Images = false
		images, notes = count()
		r.equal("without", []int{images, notes}, []int{0, 4})
		e := r.fails(fakemodel.Reply{Status: 400, Error: "image dimensions exceed max allowed size"}, llm.Invalid, "image")
		r.equal("culprit", e.RejectedPart, llm.BadImage)
	})
}

func TestACacheMarkerStaysWhereTheLastRequestEnded(t *testing.T) {
	r := newRig(t, fakemodel.Anthropic)
	r.req.Tools = []llm.ToolSpec{{Name: "read"}}
	r.step(fakemodel.Reply{Text: "hello"})
	r.step(fakemodel.Reply{Calls: reads(make([]string, 30)...)})
	sent := r.sent()
	for _, path := range []string{"tools.0", "system.0", "messages.2.content.0", "messages.4.content.29"} {
		r.equal(path, sent.Get(path+".cache_control.type").Str, "ephemeral")
	}
	r.req.Model.Compat.CacheControlFormat = "none"
	r.equal("turned off", bytes.Contains(r.sent().Body, []byte("cache_control")), false)
}

func TestMaxTokensFitsTheWindow(t *testing.T) {
	eachAPI(t, func(r *rig) {
		limit := func() int64 { return r.sent().Get(r.limitField()).Int() }
		r.req.MaxTokens = 100_000
		r.equal("the model's", limit(), 8192)
		r.req.MaxTokens = 50
		r.equal("the request's", limit(), 50)

		r.req.MaxTokens, r.req.Model.ContextWindow, r.req.System = 0, 8192, strings.Repeat("word", 4000)
		if got := limit(); got > 8192-4000 || got < 2000 {
			r.Errorf("with a prompt of about 4000 tokens: %d", got)
		}
		r.step(fakemodel.Reply{Text: "x", Usage: &llm.Usage{Input: 7000, Output: 1}})
		if got := limit(); got > 8192-7000 || got < 1000 {
			r.Errorf("with a prompt counted at 7000 tokens: %d", got)
		}
	})
}

func TestAnUnansweredMessageStaysAsItWasSent(t *testing.T) {
	eachAPI(t, func(r *rig) {
		before := strings.ReplaceAll(r.upToSettings(string(r.sent().Body)), wire.CacheMarker(llm.Request{}), "")
		if r.over(fakemodel.Anthropic, fakemodel.Bedrock) { // it caches by block, and the user's turn gains one
			before = strings.TrimSuffix(before, "]}")
		}
		r.add(llm.UserText("hello?"))
		sent := r.sent()
		r.equal("extends", strings.HasPrefix(strings.ReplaceAll(string(sent.Body), wire.CacheMarker(llm.Request{}), ""), before), true)
		r.equal("said", sent.Fresh(), "hi\nhello?")
	})
}

func TestASessionMovesBetweenAllAPIsAtAnyTurn(t *testing.T) {
	for seed := range uint64(4) {
		r, random := newRig(t, fakemodel.OpenAI), rand.New(rand.NewPCG(seed, 2))
		r.req.Thinking, r.req.Tools = "high", []llm.ToolSpec{{Name: "read"}}
		before, results := map[string]string{}, 0
		for range 30 {
			api := apis()[random.IntN(len(apis()))]
			r.req.Model = r.Model(api)
			calls := reads(`{"n":1}`, `{}`)[:random.IntN(3)]
			r.step(fakemodel.Reply{Thinking: "thought over " + api + ".", Commentary: "So.", Text: []string{"Well.", ""}[random.IntN(2)*min(len(calls), 1)], Calls: calls})
			body := strings.ReplaceAll(string(r.LastRequest().Body), wire.CacheMarker(llm.Request{}), "")
			r.equal("extends the last request over "+api, strings.HasPrefix(body, before[api]), true)
			r.equal("foreign thoughts", strings.Count(body, "thought over "), strings.Count(body, "thought over "+api))
			r.equal("results", len(r.LastRequest().Results()), results)
			before[api], results = r.upToSettings(body), results+len(calls)
		}
	}
}
