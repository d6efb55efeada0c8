package embedding

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"chela/internal/base/bert"
	"chela/internal/testkit/check"
	"chela/internal/testkit/tinybert"
)

// fakeHub serves one model as the hub does, with a redirect to where the files are.
type fakeHub struct {
	dir   string
	offer Offer

	mu       sync.Mutex
	requests []string
	weights  http.HandlerFunc // if set, it answers for the weights
}

func newFakeHub(t *testing.T, meanings ...string) *fakeHub {
	h := &fakeHub{dir: tinybert.Write(t, 0, meanings...).Dir, offer: Offer{Repository: "maker/tiny", Revision: "abc"}}
	for _, name := range []string{bert.ConfigFile, bert.TokenizerFile, bert.WeightsFile} {
		f, err := describe(h.dir, name)
		check.Must(t, err)
		h.offer.Files = append(h.offer.Files, f)
	}
	return h
}

func (h *fakeHub) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if name, ok := strings.CutPrefix(r.URL.Path, "/mirror/maker/tiny/resolve/abc/"); ok {
		http.Redirect(w, r, "/"+name, http.StatusFound)
		return
	}
	h.mu.Lock()
	h.requests = append(h.requests, r.URL.Path[1:]+r.Header.Get("Range"))
	weights := h.weights
	h.mu.Unlock()
	if weights != nil && r.URL.Path == "/"+bert.WeightsFile {
		weights(w, r)
		return
	}
	http.FileServer(http.Dir(h.dir)).ServeHTTP(w, r)
}

// next sets how the weights are answered from now on, and returns the requests so far.
func (h *fakeHub) next(weights http.HandlerFunc) (requests []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	requests, h.requests, h.weights = h.requests, nil, weights
	return requests
}

func hubAt(t *testing.T, env map[string]string) *hub {
	hub, err := newHub(func(name string) string { return env[name] })
	check.Must(t, err)
	return hub
}

func installed(t *testing.T, state string) Model {
	t.Helper()
	m, err := Installed(state)
	check.Must(t, err)
	return m
}

func TestADownloadReplacesTheModelOnlyWhenItIsWhole(t *testing.T) {
	state, fake := t.TempDir(), newFakeHub(t, "car")
	hub := hubAt(t, map[string]string{"HF_ENDPOINT": check.Serve(t, fake).URL + "/mirror/"})
	old, err := Copy(t.Context(), state, tinybert.Write(t, 0, "old").Dir)
	check.Must(t, err)
	weights := check.ReadFile(t, filepath.Join(fake.dir, bert.WeightsFile))
	for _, c := range []struct {
		want   string
		answer http.HandlerFunc
	}{
		{"HTTP 404", http.NotFound},
		{"expected SHA-256", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>Sign in</html>") }},
		{"expected SHA-256", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "x", weights, weights) }},
		{"nothing came for", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }},
		{"unexpected EOF", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", fmt.Sprint(len(weights)))
			fmt.Fprint(w, weights[:1000])
		}},
	} {
		if hub.stall = time.Minute; c.want == "nothing came for" {
			hub.stall = 20 * time.Millisecond
		}
		fake.next(c.answer)
		_, err := hub.download(t.Context(), state, fake.offer)
		check.ErrorContains(t, err, c.want)
		check.Equal(t, installed(t, state), old)
	}
	fake.next(nil)
	var progress int64
	hub.progress = func(bytes, _ int64) { progress = bytes }
	for range 2 {
		m, err := hub.download(t.Context(), state, fake.offer)
		check.Must(t, err)
		check.Equal(t, installed(t, state), m)
	}
	check.Equal(t, fake.next(nil), []string{bert.WeightsFile + "bytes=1000-"})
	check.Equal(t, progress, fake.offer.Bytes())
	_, err = os.Stat(old.dir)
	check.ErrorIs(t, err, os.ErrNotExist)

	m := installed(t, state)
	check.WriteFile(t, filepath.Join(m.dir, bert.WeightsFile), weights[:len(weights)/2])
	check.ErrorContains(t, m.Try(t.Context()), "cut short")
	_, err = hub.download(t.Context(), state, fake.offer)
	check.Must(t, err, m.Try(t.Context()), Remove(state))
	check.Equal(t, installed(t, state), Model{})
}

func TestADownloadGoesThroughTheProxy(t *testing.T) {
	fake := newFakeHub(t, "car")
	hub := hubAt(t, map[string]string{"HF_ENDPOINT": "http://hub.invalid/mirror", "HTTP_PROXY": check.Serve(t, fake).URL})
	m, err := hub.download(t.Context(), t.TempDir(), fake.offer)
	check.Must(t, err)
	check.Equal(t, m.Name, "tiny")
}

func TestAFolderThatHoldsNoUsableModelIsRefused(t *testing.T) {
	state, dir := t.TempDir(), tinybert.Write(t, 0, "car").Dir
	_, err := Copy(t.Context(), state, t.TempDir())
	check.ErrorContains(t, err, "is not a model's folder: config.json")
	check.WriteFile(t, filepath.Join(dir, bert.ConfigFile), `{"model_type":"llama"}`)
	_, err = Copy(t.Context(), state, dir)
	check.ErrorContains(t, err, "only bert is supported")
	left, _ := filepath.Glob(filepath.Join(state, Folder, "*"))
	check.Equal(t, left, []string{filepath.Join(state, Folder, lockFile)})
}

func TestTheEncoderUnloadsWhenIdleAndLoadsAgain(t *testing.T) {
	m, err := Copy(t.Context(), t.TempDir(), tinybert.Write(t, 0, "car vehicle", "rain").Dir)
	check.Must(t, err)
	encoder := m.NewEncoder(time.Millisecond, true)
	defer encoder.Close()
	vectors, err := encoder.Call(t.Context(), []string{"car", "rain", "Vehicle"})
	check.Must(t, err)
	check.Equal(t, vectors[0], vectors[2])
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, _ = encoder.Call(cancelled, []string{"car"}) // it may kill the child, which must not fail the next call
	again, err := encoder.Call(t.Context(), []string{"rain"})
	check.Must(t, err)
	check.Equal(t, again[0], vectors[1])

	check.Must(t, os.Remove(filepath.Join(m.dir, bert.ConfigFile)))
	check.Eventually(t, "a new child misses the file", func() bool {
		_, err := encoder.Call(t.Context(), []string{"rain"})
		return err != nil && strings.Contains(err.Error(), bert.ConfigFile)
	})
}
