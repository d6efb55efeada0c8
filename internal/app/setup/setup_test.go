package setup

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"chela/internal/app/builtin"
	"chela/internal/config"
	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
)

const key = "sk-test-0123456789abcdef"

// home is a user's folder, with a fake in the place of Anthropic and nothing at the local servers' addresses.
type home struct {
	*testing.T
	env   config.Env
	state string
	model *fakemodel.Server
	dead  string
}

func newHome(t *testing.T, options ...fakemodel.Option) *home {
	gone := httptest.NewServer(http.NotFoundHandler())
	gone.Close()
	h := &home{T: t, state: filepath.Join(t.TempDir(), "state"), model: fakemodel.New(t, options...), dead: gone.URL}
	h.env = config.Env{"CHELA_STATE_DIR": h.state, "OLLAMA_HOST": h.dead, "LLAMA_CPP_BASE_URL": h.dead, "ANTHROPIC_BASE_URL": h.model.URL}
	return h
}

func (h *home) load() *config.Config {
	h.Helper()
	cfg, err := config.Load(h.env, builtin.Registry())
	check.Must(h, err)
	return cfg
}

func (h *home) write(name, text string) {
	check.Must(h, os.MkdirAll(h.state, 0o700))
	check.Must(h, os.WriteFile(filepath.Join(h.state, name), []byte(text), 0o644))
}

func (h *home) read(name string) string {
	return check.ReadIfAny(filepath.Join(h.state, name))
}

func (h *home) apply(plan Plan) Saved {
	h.Helper()
	saved, err := Apply(h.Context(), h.load(), plan)
	check.Must(h, err)
	return saved
}

// keyInForce makes a request with what is saved, and returns the key that it carried.
func (h *home) keyInForce() string {
	h.Helper()
	ref, err := Current(h.Context(), h.load())
	check.Must(h, err)
	provider, model, _ := strings.Cut(ref, "/")
	_, err = Check(h.Context(), h.load(), Choice{Provider: provider, Model: model})
	check.Must(h, err)
	return h.model.LastRequest().Key
}

func TestWhatIsFoundComesFirst(t *testing.T) {
	h := newHome(t)
	ollama := check.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"models": [{"name": "qwen3:8b"}, {"name": "nomic-embed-text"}]}`)
	}))
	h.env["GROQ_API_KEY"], h.env["OLLAMA_HOST"] = key, ollama.URL
	all := Providers(t.Context(), h.load())
	if all[0].KeySource != "GROQ_API_KEY" || all[1].ID != "ollama" || !all[1].Running || all[2].Found() || all[len(all)-1].ID != Another {
		t.Errorf("got %+v", all)
	}
	h.write("chela.json", `{agents: {defaults: {model: "xai/grok-4.7"}}}`)
	if first := Providers(t.Context(), h.load())[0]; first.ID != "xai" {
		t.Errorf("%s comes before the one in use", first.ID)
	}
	for _, p := range all {
		if p.Name == p.ID || p.NeedsKey && !p.More && p.KeyPage == "" {
			t.Errorf("%s has no name or no page for keys", p.ID)
		}
	}
	if models, err := Models(t.Context(), h.load(), Choice{Provider: "ollama"}); err != nil || len(models) != 1 || models[0].ID != "qwen3:8b" {
		t.Errorf("got %v, %v", models, err)
	}
	if models, err := Models(t.Context(), h.load(), Choice{Provider: "gemini"}); err != nil || models[0].Input == 0 {
		t.Errorf("got %v, %v", models, err)
	}
}

func TestACheckIsOneSmallCallAndSavesNothing(t *testing.T) {
	h := newHome(t)
	h.model.Play(fakemodel.Reply{Finish: fakemodel.Length}) // a reasoning model may get no further
	ref, err := Check(t.Context(), h.load(), Choice{Provider: "Anthropic", Key: ` export ANTHROPIC_API_KEY="` + key + "\"\r\n"})
	check.Must(h, err)
	requests := h.model.Requests()
	if ref != "anthropic/claude-sonnet-5" || len(requests) != 1 || requests[0].Key != key || requests[0].Get("tools").Exists() {
		t.Errorf("got %s after %+v", ref, requests)
	}
	ProbeSandbox(h.load(), "")
	if _, err := os.Stat(h.state); err == nil {
		t.Error("the state folder was made")
	}
}

func TestAFailureBlamesTheRightField(t *testing.T) {
	h := newHome(t)
	own := Choice{BaseURL: h.model.URL + "/v1/chat/completions", Key: key, Model: "m"}
	for _, c := range []struct {
		choice Choice
		reply  fakemodel.Reply
		field  Field
		says   string
	}{
		{own, fakemodel.Reply{Status: 401, Error: "Incorrect API key provided: " + key}, FieldKey, "refused"},
		{own, fakemodel.Reply{Status: 404, Error: "The model `m` does not exist"}, FieldModel, `"m"`},
		{own, fakemodel.Reply{Status: 402, Error: "Insufficient balance"}, "", "credit"},
		{own, fakemodel.Reply{Status: 503, Error: "overloaded"}, "", "try again"},
		{own, fakemodel.Reply{Status: 404, Raw: "<html>nginx</html>"}, FieldBaseURL, "/v1"},
		{Choice{BaseURL: h.dead, Model: "m"}, fakemodel.Reply{}, FieldBaseURL, h.dead},
		{Choice{Provider: "ollama"}, fakemodel.Reply{}, FieldBaseURL, "start it"},
		{Choice{BaseURL: "localhost:1"}, fakemodel.Reply{}, FieldBaseURL, "http://"},
		{Choice{Provider: Custom}, fakemodel.Reply{}, FieldBaseURL, "address"},
		{Choice{Provider: "groq"}, fakemodel.Reply{}, FieldKey, "console.groq.com"},
		{Choice{Provider: "anthropic", Key: "two words"}, fakemodel.Reply{}, FieldKey, "copy it again"},
		{Choice{Provider: "azure-openai-responses", Key: key}, fakemodel.Reply{}, FieldBaseURL, "an address for each account"},
		{Choice{Provider: "anthropic", Key: key, WorkspaceID: key}, fakemodel.Reply{}, FieldWorkspaceID, "no workspace id"},
		{Choice{Provider: "antropic"}, fakemodel.Reply{}, FieldProvider, "antropic"},
		{Choice{Provider: "anthropic", API: "soap"}, fakemodel.Reply{}, FieldAPI, "anthropic-messages"},
	} {
		h.model.Play(c.reply)
		_, err := Check(t.Context(), h.load(), c.choice)
		f, ok := errors.AsType[*Failure](err)
		if !ok || f.Field != c.field || !strings.Contains(f.Error(), c.says) || strings.Contains(f.Error(), key) {
			t.Errorf("%+v: got %#v, want %q with %q", c.choice, err, c.field, c.says)
		}
	}
}

func TestApplyKeepsWhatWasThereAndHidesTheKey(t *testing.T) {
	h := newHome(t)
	h.write("chela.json", "{\n  // mine\n  gateway: {port: 4321},\n  agents: {defaults: {model: {primary: 'a/b', fallbacks: ['c/d']}}},\n}\n")
	h.write(".env", "# keys\r\nexport ANTHROPIC_API_KEY=old-key-0123456789\r\nOTHER=1")
	plan := Plan{Model: &Choice{Provider: "anthropic", Key: key, Model: "anthropic/claude-haiku-4-5"}, Unconfined: Off}
	saved := h.apply(plan)
	cfg, text, vars := h.load(), h.read("chela.json"), h.read(".env")
	if d := cfg.Agents.Defaults; d.Model.Primary != saved.Model || saved.Model != "anthropic/claude-haiku-4-5" || len(d.Model.Fallbacks) != 1 || d.Sandbox.Mode != "off" {
		t.Errorf("got %+v and %s", saved, text)
	}
	if !strings.Contains(text, "// mine") || strings.Contains(text, key) || cfg.Gateway.Port != 4321 {
		t.Errorf("the config is %s", text)
	}
	if !strings.HasPrefix(vars, "# keys\r\nexport ANTHROPIC_API_KEY="+key+"\r\nOTHER=1\r\n") {
		t.Errorf(".env is %q", vars)
	}
	if info, _ := os.Stat(saved.Secrets); runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf(".env has the mode %v", info.Mode())
	}
	if h.apply(plan); h.read("chela.json") != text || h.read(".env") != vars {
		t.Error("a second time changed something")
	}
}

func TestTheSavedKeyIsTheOneInForce(t *testing.T) {
	for name, prepare := range map[string]func(*home){
		"nothing before":             func(*home) {},
		"another in the environment": func(h *home) { h.env["ANTHROPIC_API_KEY"] = "stale-0123456789" },
		"another in the config": func(h *home) {
			h.write("chela.json", `{models: {providers: {anthropic: {apiKey: "stale-0123456789"}}}}`)
		},
		"only configured providers": func(h *home) { h.write("chela.json", `{models: {mode: "replace"}}`) },
		"a model in short":          func(h *home) { h.write("chela.json", `{agents: {defaults: {model: "x/y"}}}`) },
		"a listed agent's own model": func(h *home) {
			h.write("chela.json", `{agents: {list: [{id: "a"}, {id: "b", default: true, model: "x/y"}]}}`)
		},
		"a named agent's own model": func(h *home) { h.write("chela.json", `{agents: {entries: {b: {model: {primary: "x/y"}}}}}`) },
	} {
		t.Run(name, func(t *testing.T) {
			h := newHome(t)
			prepare(h)
			h.apply(Plan{Model: &Choice{Provider: "anthropic", Key: key}})
			if got := h.keyInForce(); got != key {
				t.Errorf("%q was sent", got)
			}
		})
	}
}

func TestASecondServerDoesNotGetTheFirstOnesKey(t *testing.T) {
	h := newHome(t)
	h.apply(Plan{Model: &Choice{Provider: Custom, BaseURL: h.dead + "/v1", Key: key, Model: "m"}})
	offered := map[string]bool{}
	for _, p := range Providers(t.Context(), h.load()) {
		if offered[p.ID] {
			t.Errorf("%s is offered twice", p.ID)
		}
		offered[p.ID] = true
	}
	saved := h.apply(Plan{Model: &Choice{Provider: Another, BaseURL: h.model.URL + "/v1", Model: "m"}})
	if got := h.keyInForce(); got != "" || saved.Model != "custom-2/m" {
		t.Errorf("%s was sent %q", saved.Model, got)
	}
}

func TestAFoundKeyIsCopiedOnlyToLast(t *testing.T) {
	h := newHome(t)
	h.env["ANTHROPIC_API_KEY"] = key
	if saved := h.apply(Plan{Model: &Choice{Provider: "anthropic"}}); saved.Secrets != "" || h.read(".env") != "" {
		t.Errorf("the key was copied to %s", saved.Secrets)
	}
	h.apply(Plan{Model: &Choice{Provider: "anthropic"}, Lasting: true})
	delete(h.env, "ANTHROPIC_API_KEY")
	delete(h.env, "ANTHROPIC_BASE_URL")
	if env := h.load().Env; env["ANTHROPIC_API_KEY"] != key || env["ANTHROPIC_BASE_URL"] != h.model.URL {
		t.Errorf(".env is %q", h.read(".env"))
	}
}

func TestTheShellsTokensAreSavedForAChannelThatIsInTheConfig(t *testing.T) {
	h := newHome(t)
	h.write("chela.json", `{channels: {slack: {enabled: true}}}`)
	h.env["SLACK_BOT_TOKEN"], h.env["SLACK_APP_TOKEN"] = "xoxb-of-the-shell", "xapp-of-the-shell"
	h.apply(Plan{Bot: &Bot{Platform: "slack"}})
	delete(h.env, "SLACK_BOT_TOKEN")
	delete(h.env, "SLACK_APP_TOKEN")
	if a, _ := h.load().ChannelAccount("slack", config.DefaultAccount); a.Credentials["botToken"] != "xoxb-of-the-shell" || a.Credentials["appToken"] != "xapp-of-the-shell" {
		t.Errorf("another shell finds %q and %q", a.Credentials["botToken"], a.Credentials["appToken"])
	}
}

func TestARefusedPlanSavesNothing(t *testing.T) {
	h := newHome(t)
	_, err := Apply(t.Context(), h.load(), Plan{Model: &Choice{Provider: "anthropic", Key: key}, Settings: map[string]any{"gateway.port": -1}})
	if err == nil || h.read(".env")+h.read("chela.json") != "" {
		t.Errorf("got %v, and %q", err, h.read(".env")+h.read("chela.json"))
	}
}

func FuzzSettingAVariableChangesNoOther(f *testing.F) {
	f.Add("A=1\nK=old\n", "new")
	f.Add("A=\"one\nK=inside\ntwo\"\nB=2", `a"b$c\d#'`)
	f.Fuzz(func(t *testing.T, text, value string) {
		file, _ := config.ReadDotenv([]byte(text))
		want, skipped := file.Vars, file.Skipped
		if tidy, _ := cleanSecret(value); tidy != value || value == "" || len(skipped) > 0 || strings.ContainsFunc(text, func(r rune) bool { return r == 0 || r > '~' }) {
			t.Skip()
		}
		want["K"] = value
		if got, _ := config.ReadDotenv([]byte(config.WithVariable(text, "K", value))); !maps.Equal(got.Vars, want) {
			t.Errorf("got %q, want %q", got.Vars, want)
		}
	})
}
