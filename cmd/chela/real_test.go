//go:build unix

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
)

// BenchmarkOneShot times the released program from start to exit, against a model that answers at once.
func BenchmarkOneShot(b *testing.B) {
	h := newHome(b)
	h.program = filepath.Join(b.TempDir(), "chela")
	build := exec.Command("go", "build", "-o", h.program, ".")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	h.ok("agent", "-m", "This makes the database.")
	var cpu float64
	turns := 0
	for b.Loop() {
		turns++
		p := h.start(nil, "agent", "-m", "ping", "--session-id", fmt.Sprint(turns))
		stdout, _ := p.exits(0)
		check.EqualText(h, stdout, "pong\n")
		cpu += (p.ProcessState.UserTime() + p.ProcessState.SystemTime()).Seconds()
	}
	b.ReportMetric(b.Elapsed().Seconds()*1000/float64(turns), "ms/turn")
	b.ReportMetric(cpu*1000/float64(turns), "cpu-ms/turn")
	if runtime.GOOS == "linux" {
		p := h.start(nil, "agent", "-m", "ping", "--session-id", "watched")
		b.ReportMetric(peakBytes(p.Process.Pid)/1e6, "peak-MB")
		p.exits(0)
	}
}

// peakBytes watches a process to its end. The figure from wait would be no lower than this process's
// own, which a child inherits.
func peakBytes(pid int) (peak float64) {
	for {
		_, rest, _ := strings.Cut(check.ReadIfAny(fmt.Sprintf("/proc/%d/status", pid)), "VmHWM:")
		var kib float64
		if _, err := fmt.Sscan(rest, &kib); err != nil {
			return peak
		}
		peak = 1024 * kib
	}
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
