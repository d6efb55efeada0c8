package setup

import (
	"errors"
	"strings"
	"testing"

	"chela/internal/config"
	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
)

func (h *home) blames(err error, field Field, says string) {
	h.Helper()
	if f, ok := errors.AsType[*Failure](err); !ok || f.Field != field || !strings.Contains(f.Error(), says) {
		h.Errorf("got %#v, want %q with %q", err, field, says)
	}
}

func TestAFreeGeminiKeyWorksWithTheDefaultModel(t *testing.T) {
	h := newHome(t, fakemodel.FreeGemini)
	choice := Choice{Provider: "google", Key: key, BaseURL: h.model.Model(fakemodel.Gemini).BaseURL}
	_, err := Check(t.Context(), h.load(), choice)
	check.Must(h, err)
	choice.Model = "gemini-3.1-pro-preview"
	_, err = Check(t.Context(), h.load(), choice)
	h.blames(err, FieldModel, "plan does not include gemini-3.1-pro-preview")
}

func TestASubscriptionsTokenIsRefusedInPlainWords(t *testing.T) {
	h := newHome(t, fakemodel.Subscription)
	const token = "sk-ant-oat01-0123456789abcdef"
	h.env["ANTHROPIC_OAUTH_TOKEN"] = token
	_, err := Check(t.Context(), h.load(), Choice{Provider: "anthropic"})
	h.blames(err, FieldKey, "make an API key")
	delete(h.env, "ANTHROPIC_BASE_URL") // Validate opens no connection
	h.blames(Validate(h.load(), Choice{Provider: "anthropic", Key: token}), FieldKey, "make an API key")
}

func TestTheWindowIsFittedToASmallPlan(t *testing.T) {
	h := newHome(t, fakemodel.SmallPlan)
	choice := Choice{Provider: "groq", Key: key, BaseURL: h.model.URL + "/v1", Model: "openai/gpt-oss-120b"}
	_, err := Check(t.Context(), h.load(), choice)
	h.blames(err, "", "8000 tokens a minute")
	note, err := CheckAndFit(t.Context(), h.load(), &choice)
	check.Must(h, err)
	h.apply(Plan{Model: &choice})
	if saved := h.load().Models.Providers["groq"].Models; len(saved) != 1 || saved[0].ContextTokens != 8000 || !strings.Contains(note, "8000") {
		t.Errorf("got %+v with the note %q", saved, note)
	}
	h.keyInForce()

	h.model.Play(fakemodel.Reply{Status: 413, Raw: `{"error":{"code":"rate_limit_exceeded","message":"Request too large on tokens per minute (TPM): Limit 1000, Requested 2010"}}`})
	_, err = CheckAndFit(t.Context(), h.load(), &choice)
	h.blames(err, FieldModel, "too few for chela")
}

func TestWhatSetUpLearnsOfAModelJoinsItsEntry(t *testing.T) {
	h := newHome(t)
	h.write("chela.json", `{models: {providers: {mine: {baseUrl: "`+h.model.URL+`/v1", models: [{id: "a"}, {id: "b", maxTokens: 77}]}}}}`)
	for _, id := range []string{"b", "c"} {
		choice := Choice{Provider: "mine", Model: id, Images: new(true)}
		before := KnowsInput(t.Context(), h.load(), choice)
		h.apply(Plan{Model: &choice})
		if after := KnowsInput(t.Context(), h.load(), choice); before || !after {
			t.Errorf("the input of %s was known: %t, and then %t", id, before, after)
		}
	}
	if m := h.load().Models.Providers["mine"].Models; len(m) != 3 || m[0].Input != nil || m[1].MaxTokens != 77 || len(m[1].Input) != 2 || m[2].ID != "c" {
		t.Errorf("got %+v", m)
	}
}

func TestTheMachinesZoneIsNamedOnlyIfItHasAName(t *testing.T) {
	for tz, want := range map[string]string{
		"Asia/Tokyo": "Asia/Tokyo", ":/usr/share/zoneinfo/Europe/Paris": "Europe/Paris", "Etc/UTC": "UTC", "CET-1CEST,M3.5.0,M10.5.0/3": "",
	} {
		if got := MachineTimezone(config.Env{"TZ": tz}); got != want {
			t.Errorf("TZ=%s gives %q, want %q", tz, got, want)
		}
	}
}

func TestAnEmptyReplyFailsUnlessTheModelWasReasoning(t *testing.T) {
	h := newHome(t)
	try := func(reply fakemodel.Reply) error {
		h.model.Play(reply)
		_, err := Check(t.Context(), h.load(), Choice{Provider: "groq", Key: key, BaseURL: h.model.URL + "/v1", Model: "m"})
		return err
	}
	h.blames(try(fakemodel.Reply{}), FieldModel, "no text")
	h.blames(try(fakemodel.Reply{Text: " \n"}), FieldModel, "no text")
	check.Must(t, try(fakemodel.Reply{Thinking: "They want me to say"}))
	check.Must(t, try(fakemodel.Reply{Finish: fakemodel.Length}))
}
