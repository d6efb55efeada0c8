package lsp

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"chela/internal/config"
	"chela/internal/core/llm"
	"chela/internal/core/tool"
	"chela/internal/host/sandbox"
	"chela/internal/testkit/check"
	"chela/internal/tools/files"
	"chela/internal/tools/toolpool"
)

type rig struct {
	*testing.T
	manager     Manager
	state, work string
	pool        *toolpool.Pool
	box         *sandbox.Box
}

func newRig(t *testing.T, members string) *rig {
	t.Parallel()
	home := t.TempDir()
	r := &rig{T: t, state: filepath.Join(home, "state"), work: filepath.Join(home, "my 项目")}
	r.put(filepath.Join(r.state, "private"), "the owner's words")
	r.put("README", "")
	r.configure(members)
	t.Cleanup(r.manager.Close)
	return r
}

// fakeServer is the config of the test's own server.
func fakeServer(mode, keys string) string {
	self, _ := os.Executable()
	return fmt.Sprintf(`servers: {fake: {command: %q, args: ["serve", %q], extensions: ["*.X"], settings: {fake: {level: 3}},
		env: {PEEK: "${CHELA_STATE_DIR}/private", GORACE: "atexit_sleep_ms=0"}, %s}}`, self, mode, keys)
}

const patient, unconfined = `editWaitMs: 60000, `, `sandbox: false`

func (r *rig) put(name, text string) {
	if !filepath.IsAbs(name) {
		name = filepath.Join(r.work, name)
	}
	check.WriteFile(r, name, text)
}

func (r *rig) configure(members string) {
	r.put(filepath.Join(r.state, "chela.json"), fmt.Sprintf(`{agents: {defaults: {workspace: %q}}, lsp: {%s}}`, r.work, members))
	env := config.Env{"CHELA_STATE_DIR": r.state, "HOME": filepath.Dir(r.state), "PATH": os.Getenv("PATH")}
	cfg, err := config.Load(env, config.Registry{})
	check.Must(r, err)
	agent, err := cfg.Agent("")
	check.Must(r, err)
	place := tool.Place{Workspace: r.work, Home: env["HOME"], Env: env.List(), MaxBytes: 50_000, MaxLines: 2000}
	r.manager.Configure(cfg)
	offer := r.manager.Offer(r.Context(), toolpool.Scope{Config: cfg, Agent: &agent, Place: place})
	r.box = sandbox.For(cfg, agent, place)
	r.pool = toolpool.New(append(offer.Tools, files.Tools(place, agent.Tools.FS, nil)...), toolpool.Options{Hooks: offer.Hooks, Place: place})
}

// expect calls a tool. Each of wants must be in its answer, or must not if it starts with !.
func (r *rig) expect(name, args string, wants ...string) string {
	r.Helper()
	result := r.pool.Run(r.Context(), tool.Call{Name: name, Arguments: json.RawMessage(args)})
	got := llm.JoinText(result.Content)
	if result.IsError {
		got = "FAILED " + got
	}
	check.Matches(r, got, wants...)
	return got
}

func TestOfferedOnlyWhenConfigured(t *testing.T) {
	r := newRig(t, fakeServer("pull", "enabled: false"))
	r.expect("lsp", `{}`, "no tool named")
	r.configure(fakeServer("pull", ""))
	for _, spec := range r.pool.Specs() {
		if size := len(spec.Description) + len(spec.Schema); spec.Name == "lsp" && size > 900 {
			t.Errorf("the tool takes %d bytes", size)
		}
	}
	r.expect("write", `{"path":"a.txt","content":"BAD x"}`, "!error")
	check.Equal(t, len(r.manager.clients), 0, "a server was started")
}

func TestQuestions(t *testing.T) {
	r := newRig(t, fakeServer("versioned", unconfined))
	r.put("a.x", "\uFEFF# total is a sum\r\ndef total \r\n😀中 subtotal total \r\nBAD thing\r\n")
	r.expect("lsp", `{"action":"hover","path":"a.x","line":3,"symbol":"total"}`, "<total>", "[3,null]", "!taken from")
	r.expect("lsp", `{"action":"definition","path":"a.x","symbol":"total"}`, "taken from line 2", "a.x:2: def total", "!a.x:3",
		"private:1: (not readable here)", "!owner's words")
	r.expect("lsp", `{"action":"references","path":"a.x","line":2,"symbol":"total"}`, "a.x:2", "a.x:3: 😀中")
	r.expect("lsp", `{"action":"symbols","path":"a.x"}`, "1: class Box\n2:   method open")
	r.expect("lsp", `{"action":"symbols","path":"a.x","symbol":"Box"}`, "does not offer")
	r.expect("lsp", `{"action":"diagnostics","path":"a.x"}`, "a.x:4: error: bad thing", "!hint", "!version")
	r.expect("lsp", `{"action":"hover","path":"a.x","symbol":"nowhere"}`, "not in that file")
	r.expect("lsp", `{"action":"hover","path":"a.x"}`, "give symbol")
	r.expect("lsp", `{"action":"symbols","path":"README"}`, "the file types are: x")
	r.put(filepath.Join(r.state, "hidden.x"), "")
	r.expect("lsp", `{"action":"symbols","path":"../state/hidden.x"}`, "blocked by the sandbox")

	r.put("a.x", "fine")
	r.put("other.cfg", "")
	r.expect("lsp", `{"action":"diagnostics","path":"a.x"}`, "No errors")
	r.expect("lsp", `{"action":"hover","path":"a.x","symbol":"fine"}`, `"type":1`, "other.cfg")
}

func TestAnEditReportsOnlyItsOwnErrors(t *testing.T) {
	for _, mode := range []string{"versioned", "plain", "pull"} {
		t.Run(mode, func(t *testing.T) {
			r := newRig(t, patient+fakeServer(mode, unconfined))
			r.put("a.x", "top\nBAD old\n")
			r.expect("edit", `{"path":"a.x","edits":[{"oldText":"top","newText":"top\nBAD new\n"}]}`, "a.x:2: error: bad new", "!bad old", "!FAILED")
			r.expect("edit", `{"path":"a.x","edits":[{"oldText":"top","newText":"\ntop"}]}`, "!error")
			r.expect("write", `{"path":"sub/b.x","content":"BAD first"}`, "sub/b.x:1: error: bad first")
		})
	}
}

func TestABrokenServerNeverFailsAnEdit(t *testing.T) {
	r := newRig(t, "editWaitMs: 100, "+fakeServer("mute", unconfined))
	r.expect("write", `{"path":"a.x","content":"one"}`, "not checked", "not ready", "!FAILED")
	r.configure(patient + `servers: {gone: {command: "no-such-program", extensions: ["x"]}}`)
	r.expect("edit", `{"path":"a.x","edits":[{"oldText":"one","newText":"two"}]}`, "not on the PATH", "!FAILED")
	r.expect("read", `{"path":"a.x"}`, "two")
}

func TestAnEndlessMessageEndsTheServer(t *testing.T) {
	r := newRig(t, fakeServer("plain", unconfined))
	r.put("a.x", "flood calm")
	r.expect("lsp", `{"action":"hover","path":"a.x","line":1,"symbol":"flood"}`, "FAILED", "limit of 64 MiB")
	r.expect("lsp", `{"action":"hover","path":"a.x","line":1,"symbol":"calm"}`, "<calm>")
}

func TestServersAreSharedReplacedAndEnded(t *testing.T) {
	r := newRig(t, fakeServer("pull", unconfined))
	r.put("a.x", "word crash ")
	pid := func() string {
		_, rest, _ := strings.Cut(r.expect("lsp", `{"action":"hover","path":"a.x","symbol":"word"}`, "<word>"), "pid ")
		return strings.Split(rest, ";")[0]
	}
	first := pid()
	if r.configure(patient + fakeServer("pull", unconfined)); pid() != first {
		t.Error("a server that had not changed was replaced")
	}
	r.expect("lsp", `{"action":"hover","path":"a.x","symbol":"crash"}`, "exit status 9", "out of memory")
	r.configure("idleMs: 1, " + fakeServer("pull", unconfined))
	if pid() == first {
		t.Error("no new server")
	}
	ended := make(chan struct{})
	go func() { r.manager.work.Wait(); close(ended) }()
	select {
	case <-ended:
	case <-time.After(time.Minute):
		t.Error("the idle server did not end")
	}
}

func TestAServerRunsInTheSandbox(t *testing.T) {
	r := newRig(t, fakeServer("pull", unconfined))
	if report := r.box.Report(); report.Backend == "none" {
		t.Skip(report.Problem)
	}
	r.put("a.x", "word ")
	r.expect("lsp", `{"action":"hover","path":"a.x","symbol":"word"}`, "peek true")
	r.configure(fakeServer("pull", ""))
	r.expect("lsp", `{"action":"hover","path":"a.x","symbol":"word"}`, "peek false")
}

func TestLocate(t *testing.T) {
	const text = "// Run runs\nfunc Run() {\n\tlog(\"Run\", x.Run, fmt.Run)\n\t😀 := Runner"
	for _, c := range []struct {
		symbol string
		line   int
		want   position
	}{
		{"Run", 0, position{1, 5}}, {"Run()", 1, position{0, 3}}, {"Run", 3, position{2, 14}}, {"fmt.Run", 3, position{2, 23}},
		{"T.Run", 2, position{1, 5}}, {"Runner", 2, position{3, 7}}, {"Run", 40, position{2, 14}},
	} {
		if got, err := locate(text, c.symbol, c.line); err != nil || got != c.want {
			t.Errorf("%+v: got %v, %v", c, got, err)
		}
	}
}

func FuzzLocateLandsOnAName(f *testing.F) {
	f.Add("a 😀 b.c\r\n\"c\"", "b.c", 2)
	f.Fuzz(func(t *testing.T, text, symbol string, line int) {
		at, err := locate(text, symbol, line%1000)
		if err != nil || !utf8.ValidString(text+" "+symbol) {
			return
		}
		units := utf16.Encode([]rune(splitLines(text)[at.Line]))
		if !isWord(utf16.Decode(units[at.Character:])[0]) {
			t.Errorf("%v is not on a name", at)
		}
	})
}

func TestAServerThatAnswersAndAlsoPublishesAfterASave(t *testing.T) {
	r := newRig(t, fakeServer("both", unconfined))
	const ask = `{"action":"diagnostics","path":"a.x"}`
	r.put("a.x", "BAD first")
	r.expect("lsp", ask, "bad first", "!bad build", "!still at work")
	r.put("a.x", "BAD second")
	if got := r.expect("lsp", ask, "bad build", "!bad first", "still at work"); strings.Count(got, "bad second") != 1 {
		t.Errorf("got %q", got)
	}
}
