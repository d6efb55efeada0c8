package memory

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"chela/internal/testkit/check"
)

// endpoint is a strict embeddings server that knows two meanings.
type endpoint struct {
	t      *testing.T
	mu     sync.Mutex
	inputs []string
}

func (e *endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Model string
		Input []string
	}
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&request); err != nil || r.Method != http.MethodPost || r.URL.Path != "/v1/embeddings" ||
		r.Header.Get("Authorization") != "Bearer embedding-key" || r.Header.Get("Content-Type") != "application/json" ||
		request.Model == "" || len(request.Input) == 0 || len(request.Input) > batchSize || slices.Contains(request.Input, "") {
		e.t.Errorf("bad request %s %+v: %v", r.URL, request, err)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.inputs = append(e.inputs, request.Input...)
	var data []any
	for i, input := range slices.Backward(request.Input) {
		vector := []float64{2, 0, 1} // as with real models, everything is somewhat alike
		if strings.Contains(input, "car") || strings.Contains(input, "vehicle") {
			vector = []float64{2, 1, 0}
		}
		data = append(data, map[string]any{"index": i, "embedding": vector})
	}
	_ = json.NewEncoder(w).Encode(map[string]any{"data": data})
}

func (e *endpoint) take() (inputs []string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	inputs, e.inputs = e.inputs, nil
	return inputs
}

func serve(t *testing.T, handler http.Handler) string {
	return check.Serve(t, handler).URL
}

func remote(url, more string) string {
	return fmt.Sprintf(`memory:{search:{model:"m",remote:{baseUrl:%q,apiKey:"embedding-key"},%s}}`, url, more)
}

func TestHybridSearchEmbedsEachPassageOnce(t *testing.T) {
	e := &endpoint{t: t}
	url := serve(t, e)
	r := newRig(t, remote(url, ""))
	for i := range 40 {
		r.put(fmt.Sprintf("memory/%d.md", i), fmt.Sprint("rain ", i))
	}
	r.put("memory/a.md", "the car is on level 3")
	said := r.talk("agent:main:other", "I sold the car", "ok")
	sent := func(want int) {
		t.Helper()
		if inputs := e.take(); len(inputs) != want {
			t.Errorf("sent %d inputs, want %d: %q", len(inputs), want, inputs)
		}
	}
	r.finds("vehicle", "memory/a.md")
	sent(1 + 41)
	r.put("memory/copy.md", "rain 7")
	r.put("memory/b.md", "vehicle tax is due")
	r.finds("vehicle", "memory/b.md", "memory/a.md")
	sent(1 + 1)

	r.configure(fmt.Sprintf(`models:{providers:{box:{baseUrl:%q,apiKey:"embedding-key"}}},
		agents:{defaults:{memorySearch:{provider:"box",model:"other",sources:["memory","sessions"]}}}`, url+"/v1/"))
	r.finds("vehicle", "memory/b.md", "memory/a.md", said)
	sent(1 + 42 + 2)
	if status, err := r.Reindex(t.Context(), r.scope); err != nil || status.Indexes[0].Embedded != 43 {
		t.Errorf("reindex: %+v, %v", status, err)
	}
	sent(42 + 2)
	r.configure(remote(url, `provider:"none"`))
	r.finds("vehicle", "memory/b.md")
	sent(0)
}

func TestABrokenEndpointFallsBackToKeywordsAndSaysSo(t *testing.T) {
	answer := func(status int, body string) string {
		return remote(serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if _, _ = io.Copy(io.Discard, r.Body); status == 0 {
				<-r.Context().Done()
				return
			}
			w.WriteHeader(status)
			fmt.Fprint(w, body)
		})), "")
	}
	r := newRig(t, "")
	r.put("MEMORY.md", "周三看牙医")
	for want, settings := range map[string]string{
		"HTTP 401 bad [secret hidden]": answer(401, "bad embedding-key"),
		"not one embedding for each":   answer(200, "<html>"),
		"misnumbered":                  answer(200, `{"data":[{"index":7,"embedding":[1]}]}`),
		"no answer in":                 answer(0, ""),
		`"voyage" has no address`:      `memory:{search:{provider:"voyage"}}`,
		"run `chela memory setup`":     `memory:{search:{provider:"local"}}`,
		"not an http":                  remote("nowhere", ""),
	} {
		if r.embedTimeout = time.Minute; want == "no answer in" {
			r.embedTimeout = 20 * time.Millisecond
		}
		r.configure(settings)
		r.call("memory_search", `{"query":"牙医"}`, "by keywords only", want, "MEMORY.md#L1")
	}
}

func TestSecretsReachNeitherTheIndexNorTheEndpoint(t *testing.T) {
	const key = "zq81hunter2x"
	e := &endpoint{t: t}
	r := newRig(t, remote(serve(t, e), `sources:["memory","sessions"]`))
	r.secrets.Add(key)
	r.put("MEMORY.md", strings.Repeat("x", passageBytes-8)+" "+key+" token")
	r.talk("agent:main:other", "token "+key, "ok")
	seen := r.call("memory_search", `{"query":"token `+key+`"}`, "MEMORY.md", "agent:main:other") + r.call("memory_get", `{"path":"MEMORY.md"}`, "token")
	if seen += strings.Join(e.take(), " "); strings.Contains(seen, key[:6]) || r.indexHolds(key[:6]) {
		t.Errorf("the secret is in the index or in: %s", seen)
	}
}
