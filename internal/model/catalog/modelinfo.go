package catalog

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/tidwall/gjson"
)

// modelInfo is what a server reports about one model.
type modelInfo struct {
	kind                  string // the built-in provider that the server proved to be
	window                int    // the context window in force, or 0 if unknown
	modelfileWindow       int    // the window that an Ollama Modelfile sets
	remote                bool   // Ollama forwards the model to its cloud
	needsAlternatingRoles bool   // the chat template refuses two user messages in a row
	maxWindow             int    // the largest window that the model supports
	images, reasoning     bool
	noTools               bool
	toolsInPrompt         bool   // the chat template has no place for tools, and drops them
	problem               string // why a request would fail now
}

func (c *Catalog) serverModelInfo(ctx context.Context, s server, id string) modelInfo {
	return c.modelInfos.get(ctx, s.baseURL+" "+id, func(last modelInfo) (modelInfo, bool) {
		f := s.queryModel(ctx, id)
		if f.kind == "" && f.problem != "" {
			last.problem = f.problem // a busy or restarting server most likely has not changed
			return last, false
		}
		// Ollama unloads an idle model, and will load it again with the window that it had.
		if f.kind == ollama && f.window == 0 {
			f.window = last.window
			return f, false
		}
		return f, true
	})
}

// queryModel queries the llama.cpp, Ollama and vLLM endpoints concurrently, since an address does not tell which
// kind of server it is.
func (s server) queryModel(ctx context.Context, id string) modelInfo {
	var props, running, listing response
	var wg sync.WaitGroup
	if s.kind != ollama {
		// A llama.cpp that serves several models needs the model's name, and must not load it just to answer.
		wg.Go(func() { props = s.call(ctx, s.root()+"/props?autoload=false&model="+url.QueryEscape(id), nil) })
	}
	if s.kind != llamaCpp {
		wg.Go(func() { running = s.call(ctx, s.root()+"/api/ps", nil) })
	}
	if s.kind == "" {
		wg.Go(func() { listing = s.call(ctx, s.modelsURL(), nil) })
	}
	wg.Wait()

	switch {
	case props.ok() && props.Get("default_generation_settings").Exists():
		return modelInfo{
			kind: llamaCpp, window: windowSize(props.Get("default_generation_settings.n_ctx")), images: props.Get("modalities.vision").Bool(),
			reasoning:             strings.Contains(props.Get("chat_template").Str, "enable_thinking"),
			needsAlternatingRoles: strings.Contains(props.Get("chat_template").Str, "must alternate"),
			toolsInPrompt:         props.Get("chat_template_caps.supports_tools").Type == gjson.False,
		}
	case running.ok() && running.Get("models").Exists():
		return s.queryOllamaModel(ctx, id, running)
	case cmp.Or(props.status, running.status, listing.status) == 0:
		return modelInfo{problem: "no answer from " + Address(s.root())}
	case props.status == http.StatusUnauthorized && (s.kind == llamaCpp || listing.Get("data.0.owned_by").Str == "llamacpp"):
		return modelInfo{problem: Address(s.root()) + " wants the key that llama-server was started with; set the provider's apiKey"}
	case props.status == http.StatusServiceUnavailable:
		return modelInfo{problem: Address(s.root()) + " is not ready"}
	}
	for _, m := range listing.Get("data").Array() {
		if m.Get("id").Str == id && m.Get("owned_by").Str == "vllm" {
			return modelInfo{kind: "vllm", window: windowSize(m.Get("max_model_len"))}
		}
	}
	return modelInfo{}
}

func (s server) queryOllamaModel(ctx context.Context, id string, running response) modelInfo {
	body, _ := json.Marshal(map[string]string{"model": id})
	show := s.call(ctx, s.root()+"/api/show", body)
	f := modelInfo{
		kind: ollama, images: hasCapability(show.Result, "vision"), reasoning: hasCapability(show.Result, "thinking"),
		noTools: show.Get("capabilities").IsArray() && !hasCapability(show.Result, "tools"),
	}
	if show.status == http.StatusNotFound {
		f.problem = fmt.Sprintf("Ollama does not have it; run `ollama pull %s`", id)
	}
	info := show.Get("model_info").Map()
	f.maxWindow = windowSize(info[info["general.architecture"].Str+".context_length"])
	for line := range strings.Lines(show.Get("parameters").Str) {
		if fields := strings.Fields(line); len(fields) == 2 && fields[0] == "num_ctx" {
			f.modelfileWindow = windowSize(gjson.Parse(fields[1]))
			f.window = min(f.modelfileWindow, cmp.Or(f.maxWindow, f.modelfileWindow))
		}
	}
	if show.Get("remote_host").Str != "" || strings.HasSuffix(id, "cloud") || s.hostedBy != nil && !s.local {
		f.window, f.remote = f.maxWindow, true
	}
	for _, m := range running.Get("models").Array() {
		if name := m.Get("name").Str; strings.EqualFold(name, id) || strings.EqualFold(name, id+":latest") {
			f.window = cmp.Or(windowSize(m.Get("context_length")), f.window)
		}
	}
	return f
}

// windowSize reads a window's size, or 0 if it is not a plausible one.
func windowSize(r gjson.Result) int {
	if r.Type != gjson.Number || r.Num < 1 || r.Num > 1e9 {
		return 0
	}
	return int(r.Num)
}
