package provider

import (
	"errors"
	"os"
	"strings"
	"testing"

	"chela/internal/core/llm"
	"chela/internal/testkit/fakemodel"
)

// TestRealLlamaServer needs CHELA_TEST_LLAMA_URL: the address, without /v1, of a llama-server
// that has any model loaded and a window of 2,000 to 100,000 tokens.
func TestRealLlamaServer(t *testing.T) {
	url := os.Getenv("CHELA_TEST_LLAMA_URL")
	if url == "" {
		t.Skip("CHELA_TEST_LLAMA_URL is not set")
	}
	for _, api := range []string{fakemodel.OpenAI, fakemodel.Anthropic, fakemodel.Responses} {
		t.Run(api, func(t *testing.T) {
			r := newRig(t, api)
			r.req.Model.BaseURL = url + "/v1"
			r.converse(true)
			r.add(llm.UserText(strings.Repeat("7 ", 60_000)))
			_, err := r.stream()
			if e, ok := errors.AsType[*llm.Error](err); !ok || e.Kind != llm.Overflow || e.Window == 0 || e.PromptTokens <= e.Window {
				r.Errorf("overflow: %#v", err)
			}
		})
	}
}

// TestRealOllama needs CHELA_TEST_OLLAMA_URL, and in CHELA_TEST_OLLAMA_MODEL a small model that takes tools.
func TestRealOllama(t *testing.T) {
	url := os.Getenv("CHELA_TEST_OLLAMA_URL")
	if url == "" {
		t.Skip("CHELA_TEST_OLLAMA_URL is not set")
	}
	r := newRig(t, fakemodel.Ollama)
	r.req.Model.BaseURL, r.req.Model.ID, r.req.Model.ContextWindow = url, os.Getenv("CHELA_TEST_OLLAMA_MODEL"), 8192
	r.converse(false)
	fill := func() {
		r.add(assistant(llm.Text("Yes.")), llm.UserText(strings.Repeat("7 ", 750)))
	}
	most := 0
	for range 20 {
		fill()
		m, err := r.stream()
		if e, ok := errors.AsType[*llm.Error](err); ok && e.Kind == llm.Overflow && most > 4096 {
			t.Logf("after %d tokens: %v", most, err)
			return
		}
		if err != nil || m.Usage.Prompt() <= most {
			t.Fatalf("after %d tokens: %+v, %v", most, m.Usage, err)
		}
		most = m.Usage.Prompt()
	}
	t.Error("the window never filled")
}

// converse holds three turns with a real server, each of which must count more than the last.
func (r *rig) converse(countsCache bool) {
	r.req.Model.MaxTokens = 24
	r.req.Tools = []llm.ToolSpec{{Name: "read", Description: "Reads a file."}}
	r.add(assistant(call("a", `{"path":"a.txt"}`)), result("a", llm.Text("你好")))
	size := 0
	for turn := range 3 {
		m, err := r.stream()
		if err != nil {
			r.Fatalf("turn %d: %v", turn, err)
		}
		r.Logf("turn %d: %q, %s, %+v", turn, m.Text(), m.StopReason, m.Usage)
		if u := m.Usage; u.Estimated || u.Output == 0 || u.Prompt() <= size || countsCache && turn > 0 && u.CacheRead < size/2 {
			r.Errorf("turn %d: usage %+v after a prompt of %d", turn, u, size)
		}
		r.equal("deltas", strings.TrimSpace(r.shown), strings.TrimSpace(m.Text()))
		size = m.Usage.Prompt()
		r.add(m)
		for _, c := range m.Calls() {
			r.add(result(c.ID, llm.Text("done")))
		}
		r.add(llm.UserText("Go on."))
	}
}
