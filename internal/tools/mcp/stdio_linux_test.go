package mcp

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"chela/internal/core/llm"
	"chela/internal/core/tool"
	"chela/internal/host/child"
	"chela/internal/testkit/check"
	"chela/internal/tools/toolpool"
)

// living counts the servers that were started and still run.
func (r *rig) living() (n int) {
	for line := range strings.Lines(check.ReadIfAny(r.log)) {
		if pid, ok := strings.CutPrefix(strings.TrimSpace(line), "start "); ok {
			if stat := child.StatFields(pid); len(stat) > 3 && stat[3] != "Z" {
				n++
			}
		}
	}
	return n
}

func TestToolsAndResults(t *testing.T) {
	r := newRig(t, `servers: {s: {SELF}}`)
	tools := r.tools()
	if echo := tools["s__echo"]; len(tools) != 8 || echo.Source != tool.FromMCP || echo.Origin != "s" || echo.ReadOnly {
		t.Fatalf("%d tools, echo is %+v, notices %q", len(tools), echo, r.notices)
	}
	r.expect("s__echo", `{"id":12345678901234567890}`, "12345678901234567890")
	check.Omits(t, r.expect("s__env", `{}`, "API_TOKEN=my-own-token", "PATH="), providerKey, "MINE=")
	r.expect("s__mixed", `{}`, "[link to db://t: table]", "a note", `{"of":"a<b","rows":3}`, "audio/wav of 5 bytes")
	result, _ := tools["s__mixed"].Run(t.Context(), tool.Call{Arguments: json.RawMessage(`{}`)})
	if !result.IsError || result.Content[0].Type == llm.TextBlock {
		t.Errorf("no picture or no error in %+v", result)
	}
	saved, _ := filepath.Glob(filepath.Join(r.dir, "output", "*"))
	if data, _ := os.ReadFile(saved[0]); string(data) != "sound" {
		t.Errorf("saved %q", data)
	}
	pool := toolpool.New([]tool.Tool{tools["s__odd-schema"]}, toolpool.Options{Place: tool.Place{MaxBytes: 1000, MaxLines: 10}})
	if got := pool.Run(t.Context(), tool.Call{Name: "s__odd-schema", Arguments: json.RawMessage(`{"a":"b"}`)}); got.IsError {
		t.Errorf("a schema that cannot be checked here: %+v", got)
	}

	r.expect("s__grow", `{}`, "ok")
	check.Eventually(r, "the new tool", func() bool { return r.tools()["s__grown"].Name != "" })
	r.logged("start", 1)
}

func TestFiveMegabyteMessage(t *testing.T) {
	if got := newRig(t, `servers: {s: {SELF}}`).expect("s__big", `{}`); len(got) != 5<<20 {
		t.Errorf("got %d bytes: %.200s", len(got), got)
	}
}

func TestSessionsShareOneProcessThatEndsWithItsLauncher(t *testing.T) {
	const launched = `command: "sh", args: ["-c", "sleep 300 & echo start $! >> $LOG; BINARY serve; sleep 300"], ENV`
	r := newRig(t, `servers: {s: {`+launched+`}}`)
	var sessions sync.WaitGroup
	for range 50 {
		sessions.Go(func() { r.expect("s__echo", `{"n":1}`, `"n":1`) })
	}
	sessions.Wait()
	r.logged("start", 2)

	r.reload(`servers: {s: {` + launched + `, trustReadOnly: true, toolFilter: {include: ["E*", "odd.schema"], exclude: ["s__env"]}}}`)
	if tools := r.tools(); len(tools) != 2 || !tools["s__echo"].ReadOnly || tools["s__odd-schema"].ReadOnly {
		t.Errorf("after a reload: %v", tools)
	}
	echo := r.tools()["s__echo"]
	r.expect("s__echo", `{}`, "{}")
	r.logged("start", 2)

	r.reload(`servers: {s: {` + launched + `, cwd: "/"}}`)
	r.expect("s__echo", `{}`, "{}")
	r.logged("start", 4)
	check.Eventually(r, "the old server's end", func() bool { return r.living() == 2 })
	r.reload(`servers: {s: {` + launched + `, cwd: "/", toolFilter: {exclude: ["echo"]}}}`)
	check.Contains(t, run(t.Context(), echo, `{}`), "taken out")
	r.Close()
	check.Equal(t, r.living(), 0, "processes left")
}

func TestKnownToolsStartNothingAndOutlastAnOutage(t *testing.T) {
	r := newRig(t, `servers: {s: {SELF}}`)
	specs := func() map[string]llm.ToolSpec {
		all := map[string]llm.ToolSpec{}
		for name, t := range r.tools() {
			all[name] = t.ToolSpec
		}
		return all
	}
	first := specs()
	r.restart()
	check.Equal(t, specs(), first, "the remembered tools differ")
	r.logged("start", 1)

	note(r.log+".broken", "")
	r.expect("s__echo", `{}`, "was not run", "exit status 3", "bad token [secret hidden]")
	if report := r.Check(t.Context()); !report.Failed() || len(report[0].Tools) != 8 || !reflect.DeepEqual(specs(), first) {
		t.Errorf("during the outage: %v", report)
	}
	check.Must(r, os.Remove(r.log+".broken"))
	r.expect("s__echo", `{"back":1}`, "back")
}

func TestAnEditedScriptIsAskedAgain(t *testing.T) {
	r := newRig(t, `servers: {s: {command: "BINARY", args: ["serve", "main.py"], ENV}}`)
	r.tools()
	note(filepath.Join(r.dir, "main.py"), "# more")
	r.restart()
	r.tools()
	check.Eventually(r, "a second start", func() bool { return r.count("start") == 2 })
}

func TestACallThatMayHaveRunIsNotRepeated(t *testing.T) {
	r := newRig(t, `servers: {s: {SELF}}`)
	r.expect("s__crash", `{}`, "may have run", "exit status 7")
	r.logged("call crash", 1)
	r.expect("s__echo", `{"a":1}`, `"a":1`)

	ctx, stop := context.WithCancel(t.Context())
	answer, hang := make(chan string), r.tools()["s__hang"]
	go func() { answer <- run(ctx, hang, `{}`) }()
	check.Eventually(r, "the call", func() bool { return r.count("call hang") == 1 })
	stop()
	check.Contains(t, <-answer, "stopped")
	check.Eventually(r, "the cancellation", func() bool { return r.count("cancelled") == 1 })

	r.reload(`servers: {s: {SELF, requestTimeoutMs: 50}}`)
	r.expect("s__hang", `{}`, "requestTimeoutMs", "may have run")
	r.reload(`servers: {s: {SELF}}`)
	r.expect("s__echo", `{"a":1}`, `"a":1`)
	r.logged("start", 2)
}

func TestDeadServersCostOnlyTheirOwnTools(t *testing.T) {
	r := newRig(t, `servers: {s: {SELF}, missing: {command: "no-such-program"}, blank: {}, off: {SELF, enabled: false},
		mute: {command: "sleep", args: ["300"], connectionTimeoutMs: 200}}`)
	r.expect("s__echo", `{}`, "{}")
	r.tools()
	for i, want := range []string{"needs a command", "not on the PATH", "connectionTimeoutMs"} {
		if len(r.notices) != 3 || !strings.Contains(r.notices[i], want) {
			t.Fatalf("notices %q", r.notices)
		}
	}
	var states []string
	for _, status := range r.Check(t.Context()) {
		states = append(states, status.State)
	}
	check.Equal(t, states, []string{"failed", "failed", "failed", "off", "ready"}, "states")

	// The next process knows not to wait, though it would now have to for a long time.
	r.load(`servers: {mute: {command: "sleep", args: ["300"]}}`)
	r.restart()
	r.tools()
	mute := r.all()[0]
	mute.mu.Lock()
	defer mute.mu.Unlock()
	if mute.cache.Stalls != 1 || mute.dialing == nil || time.Since(mute.dialing.began) >= laterWait {
		t.Errorf("the turn waited: %+v", mute.cache)
	}
}

func TestAFrozenServerIsReplaced(t *testing.T) {
	r := newRig(t, `servers: {s: {SELF, requestTimeoutMs: 50}}`)
	r.tools()
	s := r.all()[0]
	l, err := s.acquire(t.Context())
	check.Must(r, err)
	log, err := os.ReadFile(r.log)
	check.Must(r, err)
	var pid int
	_, err = fmt.Sscanf(string(log), "start %d", &pid)
	check.Must(r, err)
	check.Must(r, syscall.Kill(pid, syscall.SIGSTOP))
	s.release(l)
	r.expect("s__echo", `{"more than a pipe holds":"`+strings.Repeat("x", 1<<20)+`"}`, "requestTimeoutMs")
	r.reload(`servers: {s: {SELF}}`)
	r.expect("s__echo", `{"a":1}`, `"a":1`)
	r.logged("call echo", 1)
}

func TestIdleServersEnd(t *testing.T) {
	r := newRig(t, `sessionIdleTtlMs: 1, servers: {s: {SELF}}`)
	r.expect("s__echo", `{}`, "{}")
	check.Eventually(r, "its end", func() bool { return r.living() == 0 })
	r.expect("s__echo", `{}`, "{}")
}
