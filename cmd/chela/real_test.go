//go:build unix

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"chela/internal/fakemodel"
)

// BenchmarkOneShot times the released program from start to exit, against a model that answers at once.
// Run it with -run=NONE: Linux starts a child's peak memory at its parent's, which the tests raise.
func BenchmarkOneShot(b *testing.B) {
	h := newHome(b)
	h.program = filepath.Join(b.TempDir(), "chela")
	build := exec.Command("go", "build", "-o", h.program, ".")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	h.ok("agent", "-m", "This makes the database.")
	var peak, cpu float64
	turns := 0
	for b.Loop() {
		turns++
		p := h.start(nil, "agent", "-m", "ping", "--session-id", fmt.Sprint(turns))
		stdout, _ := p.exits(0)
		h.equal(stdout, "pong\n")
		peak = max(peak, float64(p.ProcessState.SysUsage().(*syscall.Rusage).Maxrss))
		cpu += (p.ProcessState.UserTime() + p.ProcessState.SystemTime()).Seconds()
	}
	if runtime.GOOS != "darwin" { // which counts bytes
		peak *= 1024
	}
	b.ReportMetric(b.Elapsed().Seconds()*1000/float64(turns), "ms/turn")
	b.ReportMetric(cpu*1000/float64(turns), "cpu-ms/turn")
	b.ReportMetric(peak/1e6, "peak-MB")
}

// TestRealLlamaServer needs CHELA_TEST_LLAMA_URL: the address, without /v1, of a llama-server that
// has any model loaded and a window of at least 32,000 tokens.
func TestRealLlamaServer(t *testing.T) {
	url := os.Getenv("CHELA_TEST_LLAMA_URL")
	if url == "" {
		t.Skip("CHELA_TEST_LLAMA_URL is not set")
	}
	for _, api := range []string{fakemodel.OpenAI, fakemodel.Anthropic} {
		t.Run(api, func(t *testing.T) {
			h := bareHome(t)
			h.slow = 10 * time.Minute
			h.write(".chela/chela.json", fmt.Sprintf(`{
				models: {providers: {real: {baseUrl: %q, api: %q, models: [{id: "any", contextWindow: 32000, maxTokens: 64}]}}},
				agents: {defaults: {model: "real/any"}},
			}`, url+"/v1", api))
			var size int64
			for turn, message := range []string{"Hello.", "你好", "Goodbye."} {
				report := gjson.Parse(h.ok("agent", "-m", message, "--json"))
				prompt, cached := report.Get("meta.agentMeta.promptTokens").Int(), report.Get("meta.agentMeta.lastCallUsage.cacheRead").Int()
				t.Logf("turn %d: %d tokens of prompt, %d of them cached", turn, prompt, cached)
				if report.Get("payloads.0.text").Str == "" || prompt <= size || cached < size/2 {
					t.Errorf("turn %d, after a prompt of %d: %s", turn, size, report)
				}
				size = prompt
			}
		})
	}
}

// TestRealLlamaServerReusesThePrefix has the same needs. Every turn is a new process, and so a restart.
func TestRealLlamaServerReusesThePrefix(t *testing.T) {
	url := os.Getenv("CHELA_TEST_LLAMA_URL")
	if url == "" {
		t.Skip("CHELA_TEST_LLAMA_URL is not set")
	}
	for _, api := range []string{fakemodel.OpenAI, fakemodel.Anthropic} {
		h := bareHome(struct{ testing.TB }{t}) // not in parallel: the server has one cache
		h.slow = 10 * time.Minute
		h.write(".chela/chela.json", fmt.Sprintf(`{
			models: {providers: {real: {baseUrl: %q, api: %q, models: [{id: "any", contextWindow: 32000, maxTokens: 32}]}}},
			agents: {defaults: {model: "real/any"}},
		}`, url+"/v1", api))
		before, least := 0.0, 1.0
		for turn := range 20 {
			meta := gjson.Get(h.ok("agent", "-m", fmt.Sprint("Turn ", turn), "--json"), "meta.agentMeta")
			if turn > 0 {
				least = min(least, meta.Get("lastCallUsage.cacheRead").Float()/before)
			}
			before = meta.Get("promptTokens").Float()
		}
		if t.Logf("%s: each request reused at least %.2f%% of the one before", api, 100*least); least < 0.99 {
			t.Error("that is less than 99%")
		}
	}
}
