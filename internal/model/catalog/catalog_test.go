package catalog

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"chela/internal/base/secret"
	"chela/internal/config"
	"chela/internal/core/llm"
	"chela/internal/model/credential"
	"chela/internal/testkit/check"
)

// setup is a catalogue whose local providers all point at servers that the test owns. Hosted
// addresses appear only where the model is listed, so that nothing is asked of them.
type setup struct {
	*Catalog
	t     *testing.T
	agent config.Agent
}

func newSetup(t *testing.T, providers string, env config.Env) setup {
	t.Helper()
	nobody := check.Serve(t, http.NotFoundHandler())
	cfg := &config.Config{
		Paths: config.Paths{State: t.TempDir(), Config: "chela.json"},
		Env:   config.Env{"OLLAMA_HOST": nobody.URL, "LLAMA_CPP_BASE_URL": nobody.URL},
	}
	maps.Copy(cfg.Env, env)
	check.Must(t, json.Unmarshal([]byte("{"+providers+"}"), &cfg.Models.Providers))
	return setup{New(cfg, &secret.Set{}), t, config.Agent{ID: "main"}}
}

func (s setup) route(ref string) llm.Route {
	s.t.Helper()
	route, err := s.Resolve(s.t.Context(), s.agent, ref)
	if err != nil {
		s.t.Fatalf("Resolve(%q): %v", ref, err)
	}
	return route
}

func (s setup) refuses(ref string, want ...string) {
	s.t.Helper()
	route, err := s.Resolve(s.t.Context(), s.agent, ref)
	if _, ok := errors.AsType[*Error](err); !ok {
		s.t.Fatalf("Resolve(%q) = %s, %v; want an *Error", ref, route.Model.Ref(), err)
	}
	check.Contains(s.t, err.Error(), want...)
}

func (s setup) secretsOf(ref string) string {
	s.t.Helper()
	var values []string
	for _, k := range s.route(ref).Keys {
		if k.Secret == nil {
			values = append(values, "(none)")
			continue
		}
		value, err := k.Secret(s.t.Context())
		check.Must(s.t, err)
		values = append(values, value)
	}
	return strings.Join(values, " ")
}

func (s setup) writeProfiles(agent, text string) {
	path := credential.Path(s.cfg.Paths.State, agent)
	check.WriteFile(s.t, path, text)
}

func usd(input, output, cacheRead, cacheWrite float64) llm.Price {
	return llm.Price{Input: input, Output: output, CacheRead: cacheRead, CacheWrite: cacheWrite}
}

func TestNothingSetUpSaysHowToStart(t *testing.T) {
	newSetup(t, "", config.Env{"OPENAI_API_KEY": "  "}).refuses("", "ANTHROPIC_API_KEY", "Ollama", "chela demo")
}

func TestEachHostedKeyAloneGivesAWorkingDefault(t *testing.T) {
	for _, service := range builtIn() {
		if service.local() || service.BaseURL == "" {
			continue
		}
		for _, name := range service.KeyVars {
			route := newSetup(t, "", config.Env{name: "k"}).route("")
			m := route.Model
			if m.Provider != service.id || !strings.HasPrefix(m.BaseURL, "https://") || m.MaxTokens > maxTokensCap ||
				service.featured() && (m.ContextWindow < 100_000 || m.MaxTokens < defaultMaxTokens || m.API != cmp.Or(service.API, apiCompletions)) {
				t.Errorf("%s gives %+v", name, m)
			}
			check.Equal(t, route.Keys[0].Bearer, strings.HasSuffix(name, "_TOKEN") || llm.On(service.AuthHeader), name+" as bearer")
		}
	}
}

func TestOrderOfTheDefault(t *testing.T) {
	env := config.Env{"GROQ_API_KEY": "g", "OPENAI_API_KEY": "o"}
	check.Equal(t, newSetup(t, "", env).route("").Model.Provider, "openai", "from keys")
	check.Equal(t, newSetup(t, `"anthropic":{"timeoutSeconds":9},"groq":{"maxTokens":9}`, env).route("").Model.Provider, "openai", "a tweak is no choice")
	s := newSetup(t, `"zeta":{"baseUrl":"https://llm.example","models":[{"id":"b"},{"id":"a"}]}`, env)
	check.Equal(t, s.route("").Model.Ref(), "zeta/b", "from config")
	s.agent.Model.Primary = "groq/x"
	check.Equal(t, s.route("").Model.Ref(), "groq/x", "primary")
}

func TestWaysToNameAModel(t *testing.T) {
	s := newSetup(t, `"Mine":{"baseUrl":"https://a.example","models":[{"id":"org/Big"},{"id":"twin"},{"id":"模型"}]},
		"other":{"baseUrl":"https://b.example","models":[{"id":"twin"}]}`,
		config.Env{"GEMINI_API_KEY": "g", "OPENROUTER_API_KEY": "r"})
	s.agent.Models = map[string]config.ModelEntry{"other/twin": {Alias: "Fast"}, "mine/a": {Alias: "dup"}, "mine/b": {Alias: "dup"}}
	for ref, want := range map[string]string{
		"MINE / org/big":         "Mine/org/Big",
		"org/Big":                "Mine/org/Big",
		"mine/Unlisted":          "Mine/Unlisted",
		"mine":                   "Mine/org/Big",
		"模型":                     "Mine/模型",
		"fast":                   "other/twin",
		"gemini/new":             "google/new",
		"gemini-3-flash-preview": "google/gemini-3-flash-preview",
		"openrouter/auto":        "openrouter/openrouter/auto",
		"openrouter/a/b:free":    "openrouter/a/b:free",
	} {
		check.Equal(t, s.route(ref).Model.Ref(), want, ref)
		check.Equal(t, s.route(want).Model.Ref(), want, "again "+want)
	}
	s.refuses("twin", "Mine/twin or other/twin")
	s.refuses("dup", "mine/a and mine/b")
	s.refuses("fsat", `did you mean "Fast"`)
	s.refuses("antropic/x", `did you mean "anthropic"`)
	s.refuses("acme/x", "models.providers.acme.baseUrl")
	s.refuses("claude-haiku-4-5", "ANTHROPIC_API_KEY")
	s.refuses("mine/a\nb", "not a model's name")
	s.refuses(strings.Repeat("x", 1<<20), "not a model's name")
}

func TestBadProviderNamesItsFix(t *testing.T) {
	s := newSetup(t, `"bare":{},"odd":{"baseUrl":"llm.example/v1"},"bedrock":{"region":"evil.example/x-y-z"},
		"soap":{"baseUrl":"https://a.example","api":"soap"},
		"locked":{"baseUrl":"https://a.example","auth":"api-key"},"pasted":{"baseUrl":"https://a.example","apiKey":"ab\ncd"}`,
		config.Env{"OPENAI_BASE_URL": "nonsense", "OPENAI_API_KEY": "k"})
	s.refuses("bare/m", "models.providers.bare.baseUrl")
	s.refuses("odd/m", "not a web address")
	s.refuses("bedrock/m", "not an AWS region")
	s.refuses("soap/m", "openai-completions")
	s.refuses("locked/m", "models.providers.locked.apiKey")
	s.refuses("pasted/m", "line break")
	s.refuses("openai/m", "OPENAI_BASE_URL")
}

func TestReplaceModeDropsTheBuiltInProviders(t *testing.T) {
	s := newSetup(t, "", config.Env{"OPENAI_API_KEY": "still-a-secret"})
	s.cfg.Models.Mode = "replace"
	s.Catalog = New(s.cfg, &secret.Set{})
	s.refuses("", "replace")
	s.refuses("openai/gpt-5.4", "unknown provider")
	check.Equal(t, s.secrets.Mask("still-a-secret"), secret.Placeholder, "masked")
}

func TestKeysComeInOrderWithoutRepeats(t *testing.T) {
	s := newSetup(t, `"openai":{"apiKey":"a","apiKeys":["b","a","","OPENAI_API_KEY"]}`, config.Env{
		"OPENAI_API_KEY": "e\r", "OPENAI_API_KEYS": "f, g;c", "OPENAI_API_KEY_10": "i", "OPENAI_API_KEY_2": "h", "OPENAI_API_KEY_FILE": "/x",
	})
	s.agent.ID = "work"
	s.writeProfiles("work", `{"profiles":{"x":{"type":"api_key","provider":"OpenAI","key":"c"},"y":{"type":"api_key","provider":"groq","key":"no"}}}`)
	s.writeProfiles("main", `{"profiles":{"openai:t":{"type":"token","token":"d"},"openai:old":{"type":"token","token":"no","expires":1}}}`)
	s.writeProfiles("other", `{"profiles":{"openai:t":{"type":"token","token":"no"}}}`)
	check.Equal(t, s.secretsOf("openai/x"), "a b c d e f g h i", "keys")
}

func TestKeyIDChangesWithTheSecretAndHidesIt(t *testing.T) {
	id := func(value string) string {
		return newSetup(t, "", config.Env{"XAI_API_KEY": value}).route("").Keys[0].ID
	}
	if a, b := id("secret-one"), id("secret-two"); a == b || a != id("secret-one") || !strings.HasPrefix(a, "XAI_API_KEY") || strings.Contains(a, "one") {
		t.Errorf("ids %q and %q", a, b)
	}
}

func TestEnvironmentKeysStayWithTheirProvider(t *testing.T) {
	s := newSetup(t, `"proxy":{"baseUrl":"https://a.example"},"gemini":{"baseUrl":"https://b.example"},"direct":{"baseUrl":"https://api.openai.com/v1"}`,
		config.Env{"OPENAI_API_KEY": "o", "GEMINI_API_KEY": "g", "PROXY_API_KEY": "p"})
	check.Equal(t, s.secretsOf("proxy/gpt-5.4"), "(none)", "proxy")
	check.Equal(t, s.secretsOf("gemini/x"), "(none)", "gemini")
	check.Equal(t, s.secretsOf("google/x"), "g", "google")
	s.refuses("direct/gpt-5.4", "models.providers.direct.apiKey")
}

func TestEveryKeyInSightIsMasked(t *testing.T) {
	env := config.Env{
		"ANTHROPIC_API_KEY": "hidden-0001", "MISTRAL_API_KEYS": "hidden-0002,hidden-0003", "GROQ_API_KEY_7": "hidden-0004",
		"OPENAI_API_KEY_WORK": "hidden-00000000000005", "OPENAI_API_KEY_FILE": "/run/secrets/the-openai-key", "EDITOR": "some-editor",
	}
	s := newSetup(t, `"mine":{"apiKeys":["hidden-0006"],"oauth":{"clientSecret":"hidden-0007"}}`, env)
	s.writeProfiles("idle", `{"profiles":{"x":{"type":"oauth","access":"hidden-0008","refresh":"hidden-0009"}}}`)
	var secrets secret.Set
	New(s.cfg, &secrets)
	pairs := []string{"A=hidden-0003", "B=hidden-0006", "C=hidden-0007", "D=hidden-0008", "E=hidden-0009"}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		pairs = append(pairs, name+"="+env[name])
	}
	holdsSecret := func(pair string) bool { return secrets.Mask(pair) != pair }
	check.Equal(t, slices.DeleteFunc(pairs, holdsSecret), []string{"EDITOR=some-editor", "OPENAI_API_KEY_FILE=/run/secrets/the-openai-key"}, "left")
}

func TestStoredTokenIsRenewedAtTheProvidersEndpoint(t *testing.T) {
	tokens := newFake(t, map[string]string{"POST /token": `{"access_token":"fresh"}`})
	const profiles = `{"profiles":{"anthropic:me":{"type":"oauth","access":"stale","refresh":"r","expires":1}}}`
	s := newSetup(t, "", nil)
	s.writeProfiles("main", profiles)
	s.refuses("", "expired", "oauth.tokenUrl")

	s = newSetup(t, `"anthropic":{"oauth":{"tokenUrl":"`+tokens.URL+`/token"}}`, nil)
	s.writeProfiles("main", profiles)
	check.Equal(t, s.Inspect(t.Context(), s.agent, "").Keys[0].State, credential.Renewable, "before")
	check.Equal(t, tokens.requests.Load(), 0, "requests made by status")
	check.Equal(t, s.secretsOf(""), "fresh", "secret")
	check.Equal(t, s.Inspect(t.Context(), s.agent, "").Keys[0].State, credential.Ready, "after")
}

func TestDamagedProfilesBlockOnlyWhatNeedsThem(t *testing.T) {
	s := newSetup(t, "", config.Env{"OPENAI_API_KEY": "k"})
	s.writeProfiles("main", `{"profiles":`)
	check.Equal(t, s.secretsOf(""), "k", "keys")
	check.Equal(t, s.Inspect(t.Context(), s.agent, "").Keys[1].State, credential.Unusable, "shown")
	s.refuses("anthropic/x", "auth-profiles.json")
}

func TestExtrasGoOnlyToHostsKnownToTakeThem(t *testing.T) {
	s := newSetup(t, `"unknown":{"baseUrl":"https://a.example/v1"},"renamed":{"baseUrl":"https://api.mistral.ai/v1","apiKey":"k"},
		"tuned":{"baseUrl":"https://api.openai.com/v1","apiKey":"k","compat":{"supportsStore":false,"supportsPromptCacheKey":false},
			"models":[{"id":"m","compat":{"supportsStore":true}}]}`,
		config.Env{"OPENAI_API_KEY": "k", "OPENAI_BASE_URL": "https://proxy.example/v1/"})
	check.Equal(t, s.route("unknown/m").Model.Compat, llm.Compat{}, "unknown host")
	check.Equal(t, s.route("openai/m").Model.Compat, llm.Compat{}, "openai behind a proxy")
	check.Equal(t, s.route("openai/m").Model.BaseURL, "https://proxy.example/v1", "its address")
	check.Equal(t, llm.On(s.route("renamed/m").Model.Compat.RequiresMistralToolIDs), true, "known host")
	c := s.route("tuned/m").Model.Compat
	check.Equal(t, []bool{llm.On(c.SupportsDeveloperRole), llm.On(c.SupportsPromptCacheKey), llm.On(c.SupportsStore)}, []bool{true, false, true}, "layers")
}

func TestTimeoutsAreSeparateAndPerProvider(t *testing.T) {
	local := newFake(t, nil)
	s := newSetup(t, fmt.Sprintf(`"far":{"baseUrl":"https://a.example"},"near":{"baseUrl":%q},
		"both":{"baseUrl":"https://a.example","timeoutSeconds":7200},
		"each":{"baseUrl":"https://a.example","timeoutSeconds":9,"firstTokenTimeoutSeconds":0,"idleTimeoutSeconds":4}`, local.URL), nil)
	for name, want := range map[string][]time.Duration{
		"far": {5 * time.Minute, 2 * time.Minute}, "near": {30 * time.Minute, 5 * time.Minute},
		"both": {2 * time.Hour, 2 * time.Hour}, "each": {0, 4 * time.Second},
	} {
		m := s.route(name + "/m").Model
		check.Equal(t, []time.Duration{m.FirstTokenTimeout, m.IdleTimeout}, want, name)
	}
}

func TestConfigChangesOnlyWhatItSets(t *testing.T) {
	s := newSetup(t, `"anthropic":{"apiKey":"k","authHeader":true,"headers":{"x-a":"1","x-b":"1"},"models":[
			{"id":"claude-opus-5","reasoning":false,"input":["text"],"contextTokens":50000,"cost":{"output":1},"headers":{"X-B":"2"}}]},
		"mine":{"baseUrl":"https://a.example","maxTokens":8192,"models":[
			{"id":"small","contextWindow":8192,"cost":{"input":2},"api":"anthropic-messages","baseUrl":"https://b.example"}]}`, nil)
	route := s.route("anthropic/claude-opus-5")
	m := route.Model
	check.Equal(t, []any{m.Reasoning, m.Images, m.ContextWindow, m.WindowSource, m.MaxTokens, route.Keys[0].Bearer},
		[]any{false, false, 50_000, fromConfig, 12_500, true}, "opus")
	check.Equal(t, m.Price, usd(5, 1, 0.5, 6.25), "price")
	check.Equal(t, m.Headers, map[string]string{"X-A": "1", "X-B": "2"}, "headers")
	m = s.route("mine/small").Model
	check.Equal(t, []any{m.MaxTokens, m.API, m.BaseURL, m.Price}, []any{4096, apiAnthropic, "https://b.example", usd(2, 0, 2, 2)}, "small")
}

func TestWhatIsKnownOfAModelByItsName(t *testing.T) {
	s := newSetup(t, "", config.Env{"ANTHROPIC_API_KEY": "k", "OPENROUTER_API_KEY": "k", "GEMINI_API_KEY": "k"})
	haiku := s.route("anthropic/claude-haiku-4-5").Model
	check.Equal(t, s.route("anthropic/claude-haiku-4-5-20251001").Model.Price, haiku.Price, "dated")
	routed := s.route("openrouter/anthropic/claude-haiku-4.5").Model
	check.Equal(t, []any{routed.Price, routed.API, routed.Compat.CacheControlFormat}, []any{haiku.Price, apiCompletions, "anthropic"}, "routed")
	m := s.route("anthropic/claude-opus-5-9").Model
	check.Equal(t, []any{m.WindowSource, m.MaxTokens, m.Reasoning, m.Price}, []any{fromDefault, maxTokensCap, true, llm.Price{Unknown: true}}, "unlisted")
	for _, ref := range []string{"anthropic/claude-fable-5-1", "openrouter/anthropic/claude-fable-5.1", "openrouter/moonshotai/kimi-k3", "openrouter/x-ai/grok-4.7"} {
		check.Equal(t, s.route(ref).Model.Compat.ReasoningEffortMap["off"], "low", ref)
	}
	tags := func(id string) bool { return llm.On(s.route("openrouter/" + id).Model.Compat.ReasoningTags) }
	check.Equal(t, []bool{tags("nousresearch/hermes-4-70b"), tags("qwen/qwen3")}, []bool{true, false}, "told to tag")
}

func TestNativeAPIsOnlyWhereTheyAreKnownToBe(t *testing.T) {
	const gemini = "https://generativelanguage.googleapis.com/v1beta"
	s := newSetup(t, `"direct":{"baseUrl":"https://api.openai.com/v1","apiKey":"k"},"own":{"baseUrl":"https://a.example/v1","api":"openai-responses"},
		"old":{"baseUrl":"`+gemini+`/openai/","apiKey":"k"},"azure":{"baseUrl":"https://b.example","api":"azure-openai-responses"},
		"google":{"models":[{"id":"gemini-chat","api":"openai-completions"}]}`,
		config.Env{"OPENAI_API_KEY": "k", "OPENAI_BASE_URL": "https://proxy.example/v1", "GEMINI_API_KEY": "k"})
	for ref, want := range map[string][]any{
		"direct/gpt-6-sol":   {apiResponses, "https://api.openai.com/v1", false},
		"own/m":              {apiResponses, "https://a.example/v1", false},
		"azure/m":            {"azure-openai-responses", "https://b.example", false},
		"openai/gpt-5.4":     {apiCompletions, "https://proxy.example/v1", false},
		"google/gemini-new":  {apiGoogle, gemini, false},
		"google/gemini-chat": {apiCompletions, gemini + "/openai", true},
		"old/gemini-new":     {apiCompletions, gemini + "/openai", true},
	} {
		m := s.route(ref).Model
		check.Equal(t, []any{m.API, m.BaseURL, llm.On(m.Compat.RequiresThoughtSignature)}, want, ref)
	}
	efforts := func(ref string) int { return len(s.route(ref).Model.Compat.SupportedReasoningEfforts) }
	check.Equal(t, []int{efforts("direct/gpt-6-sol"), efforts("openai/gpt-6-sol")}, []int{6, 1}, "efforts that go with tools")
	check.Equal(t, s.route("openai/gpt-5.4").Model.Compat.SupportsReasoningEffort, new(false), "effort behind a proxy")
}

func TestListHoldsWhatIsSetUpOrNamed(t *testing.T) {
	s := newSetup(t, `"mine":{"baseUrl":"https://a.example","models":[{"id":"a"},{"id":"b"}]}`, config.Env{"VENICE_API_KEY": "k"})
	s.agent.Model = config.ModelChoice{Primary: "bee", Fallbacks: []string{"openai/x", "nowhere/x"}}
	s.agent.Models = map[string]config.ModelEntry{"mine/b": {Alias: "bee"}}
	var got []string
	for _, e := range s.List(t.Context(), s.agent, false) {
		got = append(got, fmt.Sprintf("%s %t %t %s", e.Ref, e.Default, e.Usable, e.Alias))
	}
	check.Equal(t, got, []string{
		"mine/b true true bee", "openai/x false false ", "mine/a false true ", "venice/zai-org-glm-4.7 false true ", "nowhere/x false false ",
	}, "list")
	if all := s.List(t.Context(), s.agent, true); !slices.ContainsFunc(all, func(e Entry) bool { return e.Model.Provider == "xai" && !e.Usable }) {
		t.Error("the full list lacks a provider with no key")
	}
}

func BenchmarkNewAndResolve(b *testing.B) {
	cfg := &config.Config{Paths: config.Paths{State: b.TempDir()}, Env: config.Env{"ANTHROPIC_API_KEY": "sk-0123456789"}}
	for i := range 50 {
		cfg.Env[fmt.Sprint("VARIABLE_", i)] = "value"
	}
	b.Run("New", func(b *testing.B) {
		for b.Loop() {
			New(cfg, &secret.Set{})
		}
	})
	b.Run("Resolve", func(b *testing.B) {
		c := New(cfg, &secret.Set{})
		for b.Loop() {
			if _, err := c.Resolve(b.Context(), config.Agent{}, ""); err != nil {
				b.Fatal(err)
			}
		}
	})
}
