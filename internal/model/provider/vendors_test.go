package provider

import (
	"net/http"
	"testing"

	"chela/internal/base/secret"
	"chela/internal/config"
	"chela/internal/core/llm"
	"chela/internal/model/catalog"
	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
)

func TestAnEmojiCutBetweenEventsIsWhole(t *testing.T) {
	r := newRig(t, fakemodel.OpenAI)
	m := r.ask(events(chunk(`{"content":"hi \ud83d"}`), chunk(`{}`), chunk(`{"content":"\ude42!"}`),
		chunk(`{"tool_calls":[{"index":0,"id":"a","function":{"name":"read","arguments":"{\"path\":\"\ud83d"}}]}`),
		chunk(`{"tool_calls":[{"index":0,"function":{"arguments":"\ude43\"}"}}]}`), "[DONE]"))
	r.equal("reply", []any{m.Text(), r.shown, argumentsOf(m)}, []any{"hi 🙂!", "hi 🙂!", []string{`{"path":"🙃"}`}})
}

func TestAReplyThatStoppedEarlyIsNotTakenAsComplete(t *testing.T) {
	r := newRig(t, fakemodel.OpenAI)
	r.fails(events(chunk(`{"content":"half"}`), `{"choices":[],"x_groq":{"error":"over_capacity"}}`, "[DONE]"), llm.Transient, "over_capacity")
	r = newRig(t, fakemodel.Gemini)
	r.equal("to be continued", r.ask(fakemodel.Reply{Text: "half", Finish: "CONTINUATION"}).StopReason, llm.StopLength)
}

func TestOnlyAnthropicsOwnOAuthTokenGetsItsHeader(t *testing.T) {
	r := newRig(t, fakemodel.Anthropic)
	for token, want := range map[string]string{"sk-ant-oat01-made-up": "oauth-2025-04-20", "a-proxys-token": ""} {
		r.req.Key = key(token)
		r.req.Key.Bearer = true
		r.equal(token, r.sent().Header.Get("Anthropic-Beta"), want)
	}
}

func TestARefusedReasoningSummaryNamesItsSwitch(t *testing.T) {
	r := newRig(t, fakemodel.Responses)
	r.req.Thinking = "low"
	r.fails(fakemodel.Reply{Status: 400, Raw: `{"error":{"message":"Your organization must be verified","param":"reasoning.summary"}}`},
		llm.Invalid, "compat.supportsReasoningSummary")
	r.req.Model.Compat.SupportsReasoningSummary = new(false)
	r.equal("reasoning", r.sent().Get("reasoning").Raw, `{"effort":"low"}`)
}

func TestEveryCatalogueModelCostsSomethingAndTakesEveryThinkingLevel(t *testing.T) {
	nobody := check.Serve(t, http.NotFoundHandler())
	cfg := &config.Config{Env: config.Env{"OLLAMA_HOST": nobody.URL, "LLAMA_CPP_BASE_URL": nobody.URL}}
	unlisted := config.Provider{}
	for _, id := range []string{"claude-opus-4-7", "claude-mythos-5-2", "claude-sonnet-4-5-20250929"} {
		unlisted.Models = append(unlisted.Models, config.Model{ID: id, Reasoning: new(true), Cost: config.ModelCost{Output: new(1.0)}})
	}
	cfg.Models.Providers = map[string]config.Provider{"anthropic": unlisted}
	r, tried := newRig(t, fakemodel.OpenAI), 0
	for _, entry := range catalog.New(cfg, &secret.Set{}).List(t.Context(), config.Agent{}, true) {
		if entry.Model.API == "" {
			continue // its provider has no address until the user gives one
		}
		if price := entry.Model.Price; price.Output == 0 && !price.Unknown {
			t.Errorf("%s counts as free", entry.Ref)
		}
		r.req.Model = entry.Model
		r.req.Model.BaseURL = r.Model(entry.Model.API).BaseURL
		for _, level := range llm.ThinkingLevels() {
			r.req.Thinking = llm.ThinkingLevel(level)
			if sent := r.sent(); entry.Ref == "deepseek/deepseek-v4-pro" && level == "max" {
				r.equal("DeepSeek's effort", sent.Get("reasoning_effort").Str, "max")
			}
		}
		tried++
	}
	r.equal("models tried", tried > 30, true)
}
