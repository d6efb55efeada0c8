package failover

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"chela/internal/core/llm"
	"chela/internal/core/work"
	"chela/internal/model/provider"
	"chela/internal/testkit/fakemodel"
)

// account is a strict server, and what chela remembers of it between runs.
type account struct {
	*fakemodel.Server
	fakes
}

func newAccount(t *testing.T, option fakemodel.Option) *account {
	return &account{Server: fakemodel.New(t, option), fakes: fakes{limits: map[string]work.KeyLimits{}}}
}

// run asks a new chain with a message of about so many tokens, and returns why it failed.
func (a *account) run(t *testing.T, secret string, tokens int, models ...llm.Model) *llm.Error {
	t.Helper()
	client := provider.New(func(string) string { return "" })
	defer client.Close()
	chain := Chain{Provider: client, Health: a, Notify: func(string) {}, Request: llm.Request{
		Thinking: "high", Tools: []llm.ToolSpec{{Name: "read", Schema: json.RawMessage("{}")}},
	}}
	key := llm.Key{ID: "k", Bearer: true, Secret: func(context.Context) (string, error) { return secret, nil }}
	for _, model := range models {
		chain.Routes = append(chain.Routes, llm.Route{Model: model, Keys: []llm.Key{key}})
	}
	_, err := chain.Complete(t.Context(), []llm.Message{llm.UserText(strings.Repeat("word", tokens))}, func(llm.Delta) {})
	cause, ok := errors.AsType[*llm.Error](err)
	if err != nil && !ok {
		t.Fatal(err)
	}
	return cause
}

func TestWhatAKeyIsRefusedIsLeftOutAndRemembered(t *testing.T) {
	for api, option := range map[string]fakemodel.Option{
		fakemodel.OpenAI: fakemodel.SmallPlan, fakemodel.Responses: fakemodel.Unverified, fakemodel.Anthropic: fakemodel.NoEagerInput,
	} {
		a := newAccount(t, option)
		model := a.Model(api)
		model.Provider = "anthropic"
		for _, tokens := range []int{3000, 6000, 100} {
			if err := a.run(t, "key", tokens, model); err != nil || a.Refusals() != 1 {
				t.Fatalf("%s with %d tokens: %v, after %d refusals", api, tokens, err, a.Refusals())
			}
		}
		if limit := a.Requests()[2].Get("max_tokens").Int(); api == fakemodel.OpenAI && limit < 7000 {
			t.Errorf("a short conversation gets an output limit of %d", limit)
		}
	}
}

func TestWhatNoRequestCanCureIsSaidAtOnce(t *testing.T) {
	for _, c := range []struct {
		option       fakemodel.Option
		api, secret  string
		culprit      llm.RejectedPart
		saysFragment string
	}{
		{fakemodel.SmallPlan, fakemodel.OpenAI, "key", llm.PlanTooSmall, "plan is too small"},
		{fakemodel.FreeGemini, fakemodel.Gemini, "key", llm.NoQuota, "choose another model"},
		{fakemodel.SeveralWorkspaces, fakemodel.Anthropic, "key", llm.NeedsWorkspace, "provider's headers"},
		{fakemodel.Subscription, fakemodel.Anthropic, "sk-ant-oat01-abc", llm.SubscriptionToken, "needs an API key"},
	} {
		a := newAccount(t, c.option)
		model := a.Model(c.api)
		model.ID = "pro"
		if err := a.run(t, c.secret, 9000, model); err == nil || err.RejectedPart != c.culprit || !strings.Contains(err.Message, c.saysFragment) || a.Refusals() != 1 {
			t.Errorf("%s: got %#v after %d refusals", c.culprit, err, a.Refusals())
		}
	}
}

func TestAModelWithNoQuotaLeavesItsKeyToOthers(t *testing.T) {
	a := newAccount(t, fakemodel.FreeGemini)
	pro, flash := a.Model(fakemodel.Gemini), a.Model(fakemodel.Gemini)
	pro.ID = "pro"
	for range 2 {
		if err := a.run(t, "key", 1, pro, flash); err != nil || a.Refusals() != 1 {
			t.Fatalf("got %v after %d refusals", err, a.Refusals())
		}
	}
}
