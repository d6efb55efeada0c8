package catalog

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"chela/internal/config"
	"chela/internal/texts"
)

const (
	askTimeout    = 2 * time.Second
	maxAnswerSize = 8 << 20
	maxServed     = 500
	// Ollama's window on all but large GPUs. It cuts longer prompts without a word, so a guess must be low.
	ollamaWindow = 4096
)

// server asks a model server about itself.
type server struct {
	endpoint
	headers map[string]string
}

func newServer(e endpoint, headers map[string]string, keys []key) server {
	var auth map[string]string
	if i := slices.IndexFunc(keys, func(k key) bool { return k.plain != "" && k.Usable() }); i >= 0 {
		auth = map[string]string{"Authorization": "Bearer " + keys[i].plain}
	}
	return server{e, mergeHeaders(auth, headers)}
}

// answer is a reply's status and JSON. The zero answer is silence.
type answer struct {
	gjson.Result
	status int
}

func (a answer) ok() bool { return a.status == http.StatusOK }

// call sends a GET, or a POST if there is a body.
func (s server) call(ctx context.Context, address string, body []byte) answer {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	method := http.MethodGet
	if body != nil {
		method = http.MethodPost
	}
	req, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return answer{}
	}
	req.Close = true // questions are rare; an idle connection would only hold one of the server's threads
	if body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	for name, value := range s.headers {
		req.Header.Set(name, value)
	}
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	resp, err := client.Do(req)
	if err != nil {
		return answer{}
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(io.LimitReader(resp.Body, maxAnswerSize))
	if err != nil {
		return answer{}
	}
	if !json.Valid(data) {
		return answer{status: resp.StatusCode}
	}
	return answer{gjson.ParseBytes(data), resp.StatusCode}
}

func (s server) modelsURL() string {
	if s.api == apiAnthropic || s.api == apiOllama {
		return s.root() + "/v1/models"
	}
	return s.baseURL + "/models"
}

// offer asks which models the server has.
func (s server) offer(ctx context.Context, p *provider) offer {
	o := offer{provider: p}
	var a answer
	if s.kind == ollama {
		a = s.call(ctx, s.root()+"/api/tags", nil)
		if o.selfHosted = a.ok() && a.Get("models").Exists(); o.selfHosted {
			o.models = ollamaModels(a, s.call(ctx, s.root()+"/api/ps", nil))
		}
	} else {
		a = s.call(ctx, s.modelsURL(), nil)
		o.selfHosted = slices.Contains([]string{"llamacpp", "library", "vllm"}, a.Get("data.0.owned_by").Str)
		// Port 8080 is as likely to be someone's web app, which must not be sent a conversation.
		if a.ok() && (o.selfHosted || p.configured || s.kind == "") {
			o.models = chatModels(a.Get("data").Array(), "id")
		}
	}

	loading := a.status == http.StatusServiceUnavailable && a.Get("error.type").Str == "unavailable_error"
	locked := a.status == http.StatusUnauthorized && a.Get("error.type").Str == "authentication_error"
	o.present = p.configured || o.selfHosted || loading || locked
	who := fmt.Sprintf("%s at %s", p.id, Address(s.root()))
	switch {
	case len(o.models) > 0:
	case a.status == 0:
		o.problem = who + " does not answer; start it, or correct models.providers." + p.id + ".baseUrl"
	case loading:
		o.problem = who + " is still loading its model; try again in a moment"
	case a.status == http.StatusUnauthorized || a.status == http.StatusForbidden:
		o.problem = who + " wants a valid key; set models.providers." + p.id + ".apiKey"
	case s.kind == ollama && o.selfHosted:
		o.problem = who + " has no chat model; get one with `ollama pull NAME`"
	default:
		o.problem = fmt.Sprintf("%s lists no models (HTTP %d); name one, as %s/MODEL, with --model or agents.defaults.model", who, a.status, p.id)
	}
	return o
}

// ollamaModels ranks the installed models: those that run here before those that Ollama forwards
// to its cloud, then those that can call tools, then those in memory, then the newest.
func ollamaModels(tags, running answer) []string {
	loaded := chatModels(running.Get("models").Array(), "name")
	rank := func(m gjson.Result) (rank int) {
		if m.Get("remote_host").Str != "" {
			rank += 4
		}
		if m.Get("capabilities").IsArray() && !can(m, "tools") {
			rank += 2
		}
		if !slices.Contains(loaded, m.Get("name").Str) {
			rank++
		}
		return rank
	}
	models := tags.Get("models").Array()
	models = models[:min(len(models), maxServed)]
	slices.SortStableFunc(models, func(a, b gjson.Result) int { return rank(a) - rank(b) })
	return chatModels(models, "name")
}

// chatModels returns the names of the models that can hold a conversation.
func chatModels(models []gjson.Result, nameField string) []string {
	var names []string
	for _, m := range models[:min(len(models), maxServed)] {
		name := m.Get(nameField).Str
		embeds := strings.Contains(strings.ToLower(name), "embed") || strings.HasSuffix(m.Get("details.family").Str, "bert") || can(m, "embedding")
		if name != "" && !embeds && texts.Printable(name) == name {
			names = append(names, name)
		}
	}
	return names
}

func can(model gjson.Result, capability string) bool {
	return slices.ContainsFunc(model.Get("capabilities").Array(), func(c gjson.Result) bool { return c.Str == capability })
}

// facts is what a server says of one model.
type facts struct {
	kind              string // the built-in provider that the server proved to be
	window            int    // in force, or 0 if unknown
	set               int    // by an Ollama Modelfile
	remote            bool   // Ollama forwards the model to its cloud
	alternates        bool   // the chat template refuses two user messages in a row
	trained           int    // the most that the model allows
	images, reasoning bool
	noTools           bool
	problem           string // why a request would fail now
}

func (c *Catalog) askAbout(ctx context.Context, s server, id string) facts {
	return c.facts.get(ctx, s.baseURL+" "+id, func(last facts) (facts, bool) {
		f := s.facts(ctx, id)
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

// facts puts each kind of server's own question at once, as an address does not tell which it is.
func (s server) facts(ctx context.Context, id string) facts {
	var props, running, listing answer
	var wg sync.WaitGroup
	if s.kind != ollama {
		// A llama.cpp that serves several models needs the name, and must not load one for this.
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
		return facts{
			kind: llamaCpp, window: tokens(props.Get("default_generation_settings.n_ctx")), images: props.Get("modalities.vision").Bool(),
			reasoning:  strings.Contains(props.Get("chat_template").Str, "enable_thinking"),
			alternates: strings.Contains(props.Get("chat_template").Str, "must alternate"),
		}
	case running.ok() && running.Get("models").Exists():
		return s.ollamaFacts(ctx, id, running)
	case cmp.Or(props.status, running.status, listing.status) == 0:
		return facts{problem: "no answer from " + Address(s.root())}
	case props.status == http.StatusUnauthorized && (s.kind == llamaCpp || listing.Get("data.0.owned_by").Str == "llamacpp"):
		return facts{problem: Address(s.root()) + " wants the key that llama-server was started with; set the provider's apiKey"}
	case props.status == http.StatusServiceUnavailable:
		return facts{problem: Address(s.root()) + " is not ready"}
	}
	for _, m := range listing.Get("data").Array() {
		if m.Get("id").Str == id && m.Get("owned_by").Str == "vllm" {
			return facts{kind: "vllm", window: tokens(m.Get("max_model_len"))}
		}
	}
	return facts{}
}

func (s server) ollamaFacts(ctx context.Context, id string, running answer) facts {
	body, _ := json.Marshal(map[string]string{"model": id})
	show := s.call(ctx, s.root()+"/api/show", body)
	f := facts{
		kind: ollama, images: can(show.Result, "vision"), reasoning: can(show.Result, "thinking"),
		noTools: show.Get("capabilities").IsArray() && !can(show.Result, "tools"),
	}
	if show.status == http.StatusNotFound {
		f.problem = fmt.Sprintf("Ollama does not have it; run `ollama pull %s`", id)
	}
	info := show.Get("model_info").Map()
	f.trained = tokens(info[info["general.architecture"].Str+".context_length"])
	for line := range strings.Lines(show.Get("parameters").Str) {
		if fields := strings.Fields(line); len(fields) == 2 && fields[0] == "num_ctx" {
			f.set = tokens(gjson.Parse(fields[1]))
			f.window = min(f.set, cmp.Or(f.trained, f.set))
		}
	}
	if show.Get("remote_host").Str != "" || strings.HasSuffix(id, "cloud") || hostOf(s.baseURL) == "ollama.com" {
		f.window, f.remote = f.trained, true
	}
	for _, m := range running.Get("models").Array() {
		if name := m.Get("name").Str; strings.EqualFold(name, id) || strings.EqualFold(name, id+":latest") {
			f.window = cmp.Or(tokens(m.Get("context_length")), f.window)
		}
	}
	return f
}

// requestedOllamaWindow picks the window that requests ask Ollama for. One that is loaded and large
// enough is kept, since a change has the model loaded again.
func requestedOllamaWindow(env config.Env, entry config.Model, said facts) (tokens int, source string) {
	tokens, source = unloadedOllamaWindow(env, said)
	switch set := cmp.Or(entry.ContextWindow, entry.ContextTokens); {
	case set > 0:
		tokens, source = set, fromConfig
	case said.set > 0:
		tokens, source = said.set, fromServer
	case source == fromConfig:
	case said.window > localWindow:
		tokens, source = said.window, fromServer
	default:
		tokens, source = localWindow, fromRequest
	}
	if said.trained > 0 && said.trained < tokens {
		return said.trained, fromServer
	}
	return tokens, source
}

// unloadedOllamaWindow foresees the window that Ollama will give a model when no request sets one.
func unloadedOllamaWindow(env config.Env, said facts) (tokens int, source string) {
	tokens, source = ollamaWindow, fromDefault
	if n, err := strconv.Atoi(strings.TrimSpace(env["OLLAMA_CONTEXT_LENGTH"])); err == nil && n > 0 {
		tokens, source = n, fromConfig
	}
	return min(tokens, cmp.Or(said.trained, tokens)), source
}

// tokens reads a window's size, or 0 if it is not a plausible one.
func tokens(r gjson.Result) int {
	if r.Type != gjson.Number || r.Num < 1 || r.Num > 1e9 {
		return 0
	}
	return int(r.Num)
}

// Address returns a base URL fit to be shown: without its user, password and query.
func Address(baseURL string) string {
	u, err := url.Parse(baseURL)
	if err != nil {
		return ""
	}
	u.User, u.RawQuery = nil, ""
	return u.String()
}
