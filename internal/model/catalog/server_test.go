package catalog

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"chela/internal/config"
	"chela/internal/core/llm"
	"chela/internal/testkit/check"
)

// fake answers "METHOD /path" from a table that a test may change, and the rest with 404.
type fake struct {
	*httptest.Server
	answers  sync.Map
	requests atomic.Int32
}

func newFake(t *testing.T, answers map[string]string) *fake {
	f := &fake{}
	for question, answer := range answers {
		f.answers.Store(question, answer)
	}
	f.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.requests.Add(1)
		if answer, ok := f.answers.Load(r.Method + " " + r.URL.Path); ok {
			fmt.Fprint(w, answer)
		} else {
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(f.Close)
	return f
}

func newLlama(t *testing.T) *fake {
	return newFake(t, map[string]string{
		"GET /v1/models": `{"data":[{"id":"tiny.gguf","owned_by":"llamacpp","meta":{"n_ctx_train":131072}}]}`,
		"GET /props":     `{"default_generation_settings":{"n_ctx":4096},"modalities":{"vision":true}}`,
	})
}

func newOllama(t *testing.T) *fake {
	return newFake(t, map[string]string{
		"GET /api/tags": `{"models":[{"name":"nomic-embed-text:latest"},{"name":"big:cloud","remote_host":"https://x.example"},
			{"name":"qwen:latest"},{"name":"older:8b"}]}`,
		"GET /api/ps": `{"models":[]}`,
		"POST /api/show": `{"capabilities":["completion","tools","thinking"],
			"model_info":{"general.architecture":"qwen3","qwen3.context_length":131072}}`,
	})
}

// age makes every remembered answer stale.
func (s setup) age() {
	for _, slot := range s.modelInfos.entries {
		slot.until = time.Time{}
	}
	for _, slot := range s.modelLists.entries {
		slot.until = time.Time{}
	}
}

func (s setup) window(ref string) string {
	s.t.Helper()
	m := s.route(ref).Model
	return fmt.Sprint(m.ContextWindow, " ", m.WindowSource)
}

func TestLlamaCppIsFoundWithItsLoadedWindow(t *testing.T) {
	llama := newLlama(t)
	s := newSetup(t, "", config.Env{"LLAMA_CPP_BASE_URL": llama.Listener.Addr().String()})
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() { s.Inspect(t.Context(), s.agent, "") })
	}
	wg.Wait()
	m := s.route("").Model
	check.Equal(t, []any{m.Ref(), m.BaseURL, m.MaxTokens, m.Images}, []any{"llama-cpp/tiny.gguf", llama.URL + "/v1", 1024, true}, "model")
	check.Equal(t, s.window("llama.cpp/tiny.gguf"), "4096 server", "window")
	check.Equal(t, s.secretsOf("tiny.gguf"), "(none)", "keys")
	check.Equal(t, llama.requests.Load(), 2, "requests")
}

func TestServerWindowBeatsALargerOneInTheConfig(t *testing.T) {
	llama := newLlama(t)
	s := newSetup(t, fmt.Sprintf(`"llamacpp":{"baseUrl":%q,"models":[
		{"id":"big","contextWindow":128000,"maxTokens":8192},{"id":"small","contextWindow":2000}]}`, llama.URL), nil)
	check.Equal(t, s.window("big"), "4096 server", "larger")
	check.Equal(t, s.route("big").Model.MaxTokens, 2048, "its replies")
	check.Equal(t, s.window("small"), "2000 config", "smaller")

	llama.answers.Store("GET /props", `{"default_generation_settings":{"n_ctx":16384}}`)
	s.age()
	check.Equal(t, s.window("big"), "16384 server", "after a restart")
	llama.Close()
	s.age()
	check.Equal(t, s.window("big"), "16384 server", "while down")
	check.Equal(t, s.Inspect(t.Context(), s.agent, "big").Usable, false, "usable while down")
}

func TestCustomProviderIsAskedUnlessItHasALargeWindow(t *testing.T) {
	llama, other := newLlama(t), newFake(t, map[string]string{"GET /props": `{"default_gen`, "GET /api/ps": `[]`})
	vllm := newFake(t, map[string]string{"GET /v1/models": `{"data":[{"id":"v","owned_by":"vllm","max_model_len":9000}]}`})
	s := newSetup(t, fmt.Sprintf(`"box":{"baseUrl":"%s/v1","models":[{"id":"set","contextWindow":99999}]},
		"other":{"baseUrl":%q},"v":{"baseUrl":"%s/v1"}`, llama.URL, other.URL, vllm.URL), nil)
	check.Equal(t, s.window(""), "99999 config", "configured")
	check.Equal(t, llama.requests.Load(), 0, "requests")
	check.Equal(t, s.window("box/unset"), "4096 server", "not configured")
	check.Equal(t, llm.On(s.route("box/unset").Model.Compat.SupportsUsageInStreaming), true, "a recognised server's extras")
	check.Equal(t, s.window("v/"), "9000 server", "vLLM")
	check.Equal(t, s.window("other/m"), "32768 default", "unrecognised")
	check.Equal(t, s.route("other/m").Model.Compat, llm.Compat{}, "its extras")
}

func TestOllamaWindowOverChatCompletionsIsWhatIsLoaded(t *testing.T) {
	server := newOllama(t)
	s := newSetup(t, "", config.Env{"OLLAMA_HOST": server.URL + "/v1", "LLAMA_CPP_BASE_URL": newLlama(t).URL})
	m := s.route("").Model
	check.Equal(t, []any{m.Ref(), m.API, m.BaseURL, m.Reasoning}, []any{"ollama/qwen:latest", apiCompletions, server.URL + "/v1", true}, "model")
	check.Equal(t, s.window("qwen"), "4096 default", "not loaded")
	check.Equal(t, s.window("ollama/big:cloud"), "131072 server", "in the cloud")

	server.answers.Store("GET /api/ps", `{"models":[{"name":"older:8b","context_length":8192}]}`)
	s.age()
	check.Equal(t, s.window("ollama/older:8b"), "8192 server", "loaded")
	check.Equal(t, s.route("").Model.ID, "qwen:latest", "the default stays")
	check.Equal(t, newSetup(t, "", s.cfg.Env).route("").Model.ID, "older:8b", "a new start's default")
	server.answers.Store("GET /api/ps", `{"models":[]}`)
	s.age()
	check.Equal(t, s.window("ollama/older:8b"), "8192 server", "unloaded again")
}

func TestOllamaIsAskedForAWindowThatAnAgentCanUse(t *testing.T) {
	server := newOllama(t)
	server.answers.Store("GET /api/ps", `{"models":[{"name":"small","context_length":4096},{"name":"large","context_length":65536}]}`)
	s := newSetup(t, `"ollama":{"models":[{"id":"set","contextWindow":50000},{"id":"huge","contextWindow":900000}]}`, config.Env{"OLLAMA_HOST": server.URL})
	m := s.route("ollama/small").Model
	check.Equal(t, []string{m.API, m.BaseURL}, []string{apiOllama, server.URL}, "model")
	for id, want := range map[string]string{
		"small": "32768 request", "unloaded": "32768 request", "large": "65536 server",
		"set": "50000 config", "huge": "131072 server", "big:cloud": "131072 server",
	} {
		check.Equal(t, s.window("ollama/"+id), want, id)
	}
}

func TestUserMessagesAreJoinedOnlyForTemplatesThatNeedIt(t *testing.T) {
	llama := newLlama(t)
	s := newSetup(t, "", config.Env{"LLAMA_CPP_BASE_URL": llama.URL})
	joins := func(id string) bool { return llm.On(s.route("llama-cpp/" + id).Model.Compat.RequiresAlternatingRoles) }
	check.Equal(t, []bool{joins("qwen"), joins("Gemma-3")}, []bool{false, true}, "by name")
	llama.answers.Store("GET /props", `{"default_generation_settings":{},"chat_template":"raise_exception('roles must alternate')"}`)
	check.Equal(t, joins("other"), true, "by template")
}

func TestOllamaWindowBeforeLoading(t *testing.T) {
	server := newOllama(t)
	providers := fmt.Sprintf(`"home":{"api":"ollama","baseUrl":"%s/"}`, server.URL)
	env := config.Env{"OLLAMA_CONTEXT_LENGTH": "200000"}
	check.Equal(t, newSetup(t, providers, env).window(""), "131072 config", "variable, capped by the model")
	server.answers.Store("POST /api/show", `{"parameters":"stop  \"x\"\nnum_ctx     16384","capabilities":["completion"]}`)
	s := newSetup(t, providers, env)
	check.Equal(t, s.window(""), "16384 server", "Modelfile")
	check.Equal(t, s.route("").Model.Compat.SupportsTools, new(false), "tools")
}

func TestServerThatCannotServeSaysWhy(t *testing.T) {
	failing := func(status int, kind string) string {
		server := check.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, `{"error":{"type":"`+kind+`"}}`, status)
		}))
		return server.URL
	}
	empty := newFake(t, map[string]string{"GET /api/tags": `{"models":[]}`})
	webApp := newFake(t, map[string]string{"GET /v1/models": `{"data":[{"id":"sedan"}]}`})
	newSetup(t, "", config.Env{"OLLAMA_HOST": empty.URL}).refuses("", "ollama pull")
	newSetup(t, "", config.Env{"LLAMA_CPP_BASE_URL": failing(503, "unavailable_error")}).refuses("", "still loading")
	newSetup(t, "", config.Env{"LLAMA_CPP_BASE_URL": failing(401, "authentication_error")}).refuses("", "apiKey")
	newSetup(t, "", config.Env{"LLAMA_CPP_BASE_URL": webApp.URL}).refuses("", "chela demo")
}

func TestOwnServerBeingDownDoesNotSelectAHostedModel(t *testing.T) {
	down := check.Serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	newSetup(t, fmt.Sprintf(`"mine":{"baseUrl":%q}`, down.URL), config.Env{"OPENAI_API_KEY": "k"}).refuses("", "does not answer")
}

func TestHostedNameOnALocalAddress(t *testing.T) {
	s := newSetup(t, "", config.Env{"OPENAI_API_KEY": "k", "OPENAI_BASE_URL": newLlama(t).URL + "/v1"})
	check.Equal(t, s.route("").Model.Ref()+" "+s.window(""), "openai/tiny.gguf 4096 server", "llama.cpp")
	s = newSetup(t, "", config.Env{"ANTHROPIC_API_KEY": "k", "ANTHROPIC_BASE_URL": newFake(t, nil).URL})
	check.Equal(t, s.route("").Model.Ref()+" "+s.window(""), "anthropic/claude-sonnet-5 1000000 catalogue", "a proxy")
}

func TestUsualPortsAreLeftAloneOnceProvidersAreConfigured(t *testing.T) {
	unset := config.Env{"OLLAMA_HOST": "", "LLAMA_CPP_BASE_URL": ""}
	check.Equal(t, len(newSetup(t, "", unset).serversToQuery()), 2, "with no config")
	check.Equal(t, len(newSetup(t, `"openai":{"apiKey":"k"}`, unset).serversToQuery()), 0, "with one")
}

func TestCancelledQuestionIsNotRemembered(t *testing.T) {
	s := newSetup(t, "", config.Env{"LLAMA_CPP_BASE_URL": newLlama(t).URL})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for range 10 {
		if _, err := s.Resolve(ctx, s.agent, ""); !errors.Is(err, context.Canceled) {
			t.Fatalf("got %v", err)
		}
	}
	check.Equal(t, s.window(""), "4096 server", "window")
}

func TestGuessesAreForgottenSoonerThanAnswers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m cache[int]
		count := func(question string, firm bool) int {
			return m.get(t.Context(), question, func(last int) (int, bool) { return last + 1, firm })
		}
		for _, step := range []struct {
			wait          time.Duration
			answer, guess int
		}{{0, 1, 1}, {0, 1, 1}, {uncertainTTL, 1, 2}, {cacheTTL, 2, 3}} {
			time.Sleep(step.wait)
			check.Equal(t, []int{count("a", true), count("b", false)}, []int{step.answer, step.guess}, "times asked")
		}
	})
}

func TestShortAddresses(t *testing.T) {
	for value, want := range map[string]string{
		"0.0.0.0": "http://127.0.0.1:7/", ":9000": "http://127.0.0.1:9000/", "box": "http://box:7/", `"box:1"`: "http://box:1/",
		"[::]:9": "http://127.0.0.1:9/", "::1": "http://[::1]:7/", "https://box/a": "https://box/a", "http://u:p@box:1": "http://u:p@box:1",
	} {
		check.Equal(t, completeAddress(value, "http://usual:7"), want, value)
	}
}

func FuzzEndpoint(f *testing.F) {
	f.Add("0.0.0.0")
	f.Add("https://[::1]:80/api/")
	f.Fuzz(func(t *testing.T, value string) {
		c := New(&config.Config{Env: config.Env{"OLLAMA_HOST": value}}, nil)
		if e, err := c.endpoint(c.provider(ollama), ""); err == nil && hostOf(e.baseURL) == "" {
			t.Errorf("%q gives %q", value, e.baseURL)
		}
	})
}

func TestRealLlamaCpp(t *testing.T) {
	address := os.Getenv("CHELA_TEST_LLAMA_URL")
	if address == "" {
		t.Skip("set CHELA_TEST_LLAMA_URL to the address of a llama-server")
	}
	s := newSetup(t, "", config.Env{"LLAMA_CPP_BASE_URL": address, "LLAMA_API_KEY": os.Getenv("LLAMA_API_KEY")})
	m := s.route("").Model
	check.Equal(t, []string{m.Provider, m.WindowSource}, []string{llamaCpp, fromServer}, "found")
	t.Logf("%s has a window of %d", m.Ref(), m.ContextWindow)
}

func TestModelsAreListedInEachAPIsOwnWay(t *testing.T) {
	server := check.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch uri, h := r.URL.RequestURI(), r.Header; {
		case uri == "/v1/models?limit=1000" && h.Get("X-Api-Key") == "the-key" && h.Get("Anthropic-Version") != "":
			fmt.Fprint(w, `{"data":[{"id":"claude"}],"has_more":false}`)
		case uri == "/v1beta/models?pageSize=1000" && h.Get("X-Goog-Api-Key") == "the-key":
			fmt.Fprint(w, `{"models":[{"name":"models/imagen","supportedGenerationMethods":["predict"]},
				{"name":"models/gemini","supportedGenerationMethods":["countTokens","generateContent"]}]}`)
		default:
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	for api, want := range map[string]string{apiAnthropic: "claude", apiGoogle: "gemini"} {
		s := newSetup(t, fmt.Sprintf(`"mine":{"baseUrl":%q,"api":%q,"apiKey":"the-key"}`, server.URL, api), nil)
		check.Equal(t, s.route("mine/").Model.ID, want, api)
	}
}

func TestQuestionsGoThroughTheProxy(t *testing.T) {
	proxy := newFake(t, map[string]string{"GET /v1/models": `{"data":[{"id":"far"}]}`})
	s := newSetup(t, `"mine":{"baseUrl":"http://models.invalid/v1"}`, config.Env{"HTTP_PROXY": proxy.URL})
	check.Equal(t, s.route("mine/").Model.ID, "far", "model")
}
