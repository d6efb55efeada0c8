//go:build unix

package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"chela/internal/testkit/check"
)

// modelHome is a new user whose only model is the trained one that "scripts/test-real model" serves.
// Its config lifts the time limits, which a busy machine may not meet, and leaves the rest alone.
func modelHome(t *testing.T) *home {
	url := os.Getenv("CHELA_TEST_LLAMA_URL")
	if url == "" {
		t.Skip("run scripts/test-real model")
	}
	h := bareHome(struct{ testing.TB }{t}) // not in parallel: the server has one cache
	h.slow = time.Hour
	h.env = append(h.env, "LLAMA_CPP_BASE_URL="+url)
	h.write(".chela/chela.json", `{agents: {defaults: {timeoutSeconds: 0, compaction: {timeoutSeconds: 3600}}}}`)
	return h
}

// exchange is a reply, and the server's counts for the request that it answered.
type exchange struct {
	reply                       string
	prompt, cached, compactions int64
}

// ask runs a turn in a new process. The turn must have a reply, and no request of it may be refused.
func (h *home) ask(message string) exchange {
	h.Helper()
	report := gjson.Parse(h.ok("agent", "-m", message, "--json"))
	meta := report.Get("meta.agentMeta")
	e := exchange{
		reply: report.Get("payloads.0.text").Str, compactions: meta.Get("compactionCount").Int(),
		prompt: meta.Get("promptTokens").Int(), cached: meta.Get("lastCallUsage.cacheRead").Int(),
	}
	h.Logf("> %.100s\n%s\n(%d tokens, %d cached, %d compactions)", message, e.reply, e.prompt, e.cached, e.compactions)
	refused := report.Get("meta.executionTrace.attempts.#.error").Array()
	if e.reply == "" || len(refused) > 0 || strings.Contains(e.reply, "<|") || strings.Contains(e.reply, "<tool_") {
		h.Fatalf("the turn went wrong: %s", report)
	}
	return e
}

// TestRealModel has one user for all its parts, so that the server reads the system prompt only once.
func TestRealModel(t *testing.T) {
	h := modelHome(t)
	part := func(name string, test func(*home)) {
		t.Run(name, func(t *testing.T) {
			h.TB = t
			test(h)
			h.ok("agent", "-m", "/new")
		})
	}
	part("converses", converses)
	part("reads a file", readsAFile)
}

func converses(h *home) {
	last := h.ask("Hello! My cat is called Biscuit.")
	if window := gjson.Get(h.ok("context", "--json"), "contextWindow").Int(); window > 8192 || last.prompt > window/2 {
		h.Errorf("the first request takes %d tokens of %d; want at most half of a small window", last.prompt, window)
	}
	for _, turn := range []struct{ question, answer string }{
		{"What is the capital of France?", "Paris"},
		{"What is my cat called?", "Biscuit"},
	} {
		now := h.ask(turn.question)
		check.Contains(h, now.reply, turn.answer)
		if now.cached < last.prompt*99/100 {
			h.Errorf("only %d of the last request's %d tokens came from the cache", now.cached, last.prompt)
		}
		last = now
	}
}

func readsAFile(h *home) {
	h.write(".chela/workspace/door.txt", "The door code is 7391.\n")
	check.Contains(h, h.ask("Use the read tool to read the file door.txt, and tell me the door code.").reply, "7391")
}

func TestRealModelCompacts(t *testing.T) {
	h := modelHome(t)
	h.ok("config", "set", "models.providers.llama-cpp.maxTokens", "64") // a small model may ramble on for minutes
	towns := []string{"Lisbon", "Oslo", "Vienna", "Dublin", "Prague", "Madrid", "Athens", "Riga"}
	compacted := slices.ContainsFunc(towns, func(town string) bool {
		var diary strings.Builder
		for day := range 25 {
			fmt.Fprintf(&diary, "On day %d in %s I walked %d kilometres. ", day+1, town, 3+day*7%11)
		}
		return h.ask(diary.String()+"\n\nWhich town is this diary about?").compactions > 0
	})
	if !compacted {
		t.Fatal("the conversation was never compacted")
	}
	check.Contains(h, h.ask("What is the capital of France?").reply, "Paris")
	request := h.ok("explain", "--request", "1")
	if t.Logf("the messages are now %.1500s", gjson.Get(request, `messages.#(role!="system")#.content`)); !strings.Contains(request, "replaced by this summary") {
		t.Error("the request after the compaction holds no summary")
	}
}
