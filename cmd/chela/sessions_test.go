//go:build unix

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"chela/internal/core/llm"
	"chela/internal/testkit/fakemodel"
)

func TestLookingLeavesNothingBehind(t *testing.T) {
	h := bareHome(t)
	h.has(h.ok("version"), "chela 0.")
	h.has(gjson.Get(h.ok("version", "--json"), "platform").Str, "/")
	h.has(h.ok("sessions"), "no sessions")
	h.equal(gjson.Get(h.ok("sessions", "list", "--json"), "[count,sessions]"), "[0,[]]")
	h.has(h.ok("usage"), "No model has been used")
	h.has(h.fails(1, "sessions", "export"), `no session "main"`)
	h.has(h.fails(1, "sessions", "delete", "x"), `no session "x"`)
	h.has(h.fails(2, "sessions", "import", "-"), "no messages")
	left, _ := os.ReadDir(h.dir)
	h.equal(left, "[]")
}

func TestSessionsFromStartToEnd(t *testing.T) {
	h := newHome(t)
	h.model.Play(execReply("echo 42"), fakemodel.Reply{Text: "It is \x1b[2J42."})
	h.ok("agent", "-m", "What is it?", "--session-id", "quiz")
	h.ok("agent", "-m", "Other")
	h.has(h.ok("sessions", "--limit", "1", "--active", "5"), "agent:main:main", "(and 1 more)")
	h.has(h.ok("sessions", "show", "quiz"), "> What is it?\nLet me see.\n→ exec echo 42\n  ✓ 42\nIt is [2J42.\n")
	h.equal(gjson.Get(h.ok("sessions", "show", "quiz", "--limit", "1", "--json"), "entries.#.seq"), "[4]")

	h.has(h.ok("sessions", "archive", "quiz"), "is archived")
	h.equal(gjson.Get(h.ok("sessions", "--json"), "sessions.#.key"), `["agent:main:main"]`)
	h.has(h.ok("sessions", "--all"), "(archived) What is it?")
	h.has(h.fails(1, "agent", "-m", "hi", "--session-id", "quiz"), "archived")
	h.ok("sessions", "archive", "quiz", "--undo")

	h.has(h.ok("sessions", "reset", "quiz"), "chela sessions show id:quiz")
	h.ok("agent", "-m", "Afresh", "--session-id", "quiz")
	h.equal(len(h.lastRequest().Messages), 1)
	h.has(h.ok("sessions", "show", "id:quiz"), "What is it?")
	h.has(h.fails(2, "sessions", "delete", "id:quiz"), "earlier conversation")

	h.equal(gjson.Get(h.ok("sessions", "delete", "quiz", "--json"), "[ok,action]"), `[true,"delete"]`)
	h.has(h.fails(1, "sessions", "show", "id:quiz"), "no session")
}

func TestExportAndImport(t *testing.T) {
	h := newHome(t)
	h.model.Play(execReply("echo 42"), fakemodel.Reply{Text: "done"})
	h.ok("agent", "-m", "What is it?")
	h.has(h.ok("sessions", "export", "-o", "out.jsonl"), "Wrote agent:main:main")
	whole := h.ok("sessions", "export", "main")
	h.equal(h.read("out.jsonl"), whole)
	h.has(h.fails(1, "sessions", "import", "out.jsonl"), "--replace")
	h.equal(gjson.Get(h.ok("sessions", "import", "out.jsonl", "--replace", "--json"), "[key,messages,repairs]"), `["agent:main:main",4,[]]`)

	lines := strings.SplitAfter(whole, "\n")
	h.write("my $copy.jsonl", lines[1]+lines[2]+lines[3][:40])
	h.has(h.ok("sessions", "import", "my $copy.jsonl"), "line 2: added", "line 3: dropped", "chela --session-id my-copy\n")
	h.ok("agent", "-m", "Go on", "--session-id", "my-copy")
	h.has(h.lastRequest().Said()+h.lastRequest().Results()[0], "What is it?", "interrupted")
}

func TestUsage(t *testing.T) {
	h := newHome(t)
	h.model.Play(fakemodel.Reply{Text: "hi", Usage: &llm.Usage{Input: 1000, CacheRead: 200, Output: 30}})
	h.ok("agent", "-m", "hi")
	h.equal(gjson.Get(h.ok("usage", "--json"), "total.[calls,input,cacheRead,output]"), "[1,1000,200,30]")
	h.has(strings.Join(strings.Fields(h.ok("usage", "--days", "2")), " "), "total 1 1000 200 0 30 $0.00", "agent:main:main 1")
}

func TestDemoTouchesOnlyItsOwnFolder(t *testing.T) {
	h, temp := newHome(t), t.TempDir()
	h.env = append(h.env, "TMPDIR="+temp, "CHELA_STATE_DIR="+h.state)
	h.has(h.ok("demo"), "SCRIPTED", "→ edit total.sh", `prints "total: 50" now`, "this edit among them")
	inHome, _ := os.ReadDir(h.dir)
	inTemp, _ := os.ReadDir(temp)
	h.equal([]any{inHome, inTemp, len(h.model.Requests()), h.probes.Load()}, "[[] [] 0 0]")

	h.has(h.ok("demo", "--keep"), "kept in "+temp)
	kept, _ := filepath.Glob(filepath.Join(temp, "*", "workspace", "total.sh"))
	h.equal(len(kept), 1)
}
