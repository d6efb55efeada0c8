package main

import (
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"chela/internal/core/llm"
	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
)

func (h *home) startGateway() (stop func()) {
	p := h.start(nil, "gateway", "run", "--port", "0", "--allow-unconfigured")
	check.Eventually(h, "the gateway", func() bool { return strings.Contains(p.stdout.String()+p.stderr.String(), "gateway ready") })
	stop = func() {
		_ = p.Process.Kill() // it may have been stopped already
		_ = p.Wait()
	}
	h.Cleanup(stop)
	return stop
}

func TestTerminalTurns(t *testing.T) {
	for _, through := range []string{"this process", "a gateway"} {
		t.Run(through, func(t *testing.T) {
			h := newHome(t)
			h.write(".chela/chela.json", `{tools: {exec: {mode: "ask"}}}`)
			h.write(".chela/workspace/a.txt", "one\ntwo\n")
			if through == "a gateway" {
				h.startGateway()
			}
			p := h.openPane(80, 24)
			p.sees("main in ~/.chela/workspace", idle, "0% context")
			p.editsAFile()
			p.isSteered()
			p.asksForApproval()
			p.isStopped()
			p.press("C-d")
			p.ends(0)
		})
	}
}

func (p *pane) editsAFile() {
	p.model.Play(
		fakemodel.Reply{Thinking: "Ponder it.", Text: "Editing.", Calls: []fakemodel.Call{{Name: "edit", Args: `{"path":"a.txt","edits":[{"oldText":"one\ntwo","newText":"one\n2"}]}`}}},
		fakemodel.Reply{Text: "[[reply_to_current]] ## Result\n\n- **all** done\x1b]2;title\a", Usage: &llm.Usage{Input: 60000, Output: 10}})
	p.say("change it")
	p.sees("❯ change it", "Thought for", "Editing.", "✓ edit a.txt", "│   one", "│ - two", "│ + 2", "\nResult\n\n• all done]2;title\n", idle, "% context · $")
	p.shows("Ponder", 0)
	p.shows(" 0% context", 0)
	p.press("C-o")
	p.sees("∴ Ponder it.")
}

func (p *pane) isSteered() {
	gate, asked := make(chan struct{}), len(p.model.Requests())
	p.model.Play(fakemodel.Reply{Text: "Reading.", Gate: gate, Calls: []fakemodel.Call{{Name: "read", Args: `{"path":"a.txt"}`}}}, fakemodel.Reply{Text: "Steered."})
	p.say("look")
	p.awaitRequests(asked + 1)
	p.say("go left")
	p.say("then right")
	p.say("/status") // it is sent once those are accepted
	p.sees("2 waiting", "Esc stops", "waiting: go left", "waiting: then right")
	close(gate)
	p.sees("❯ look", "Reading.", "❯ go left", "❯ then right", "Steered.", idle)
	check.Contains(p, p.model.LastRequest().Fresh(), "go left", "then right")
	for _, once := range []string{"Reading.", "go left", "Steered."} {
		p.shows(once, 1)
	}
}

func (p *pane) asksForApproval() {
	p.model.Play(execReply("expr 40 + 2"), execReply("expr 40 + 3"), fakemodel.Reply{Text: "Over."})
	p.say("count")
	p.sees("Approval needed", "│ expr 40 + 2", "▸ no", "yes", "always")
	p.say("y")
	p.sees("Allowed once.", "✓ exec expr 40 + 2", "│ 42", "│ expr 40 + 3", "▸ no")
	p.press("Enter")
	p.sees("Denied.", "⊘ exec expr 40 + 3", "Over.", idle)
	p.shows("Approval needed", 2)
}

func (p *pane) isStopped() {
	p.model.Play(fakemodel.Reply{Text: strings.Repeat("streaming ", 40), Stall: true})
	p.say("talk")
	p.sees("❯ talk", "streaming")
	p.say("never sent")
	p.sees("waiting: never sent")
	p.press("Escape")
	p.sees("streaming", "(stopped)", "❯ never sent")
	p.press("C-c")
	p.sees("(stopped)", idle)
	p.shows("never sent", 0)
	p.shows("(stopped)", 1)
}

func TestTerminalInput(t *testing.T) {
	h := newHome(t)
	h.write(".chela/workspace/skills/tidy/SKILL.md", "---\nname: tidy\ndescription: Clear the desk\n---\nPut things away.")
	p := h.openPane(80, 24)
	p.sees(idle)

	p.types("你好e\u0301🙂")
	p.cursorAt(9)
	p.press("Left", "BSpace", "End", "M-Enter")
	p.paste("if x:\n\tgo()")
	p.sees("❯ 你好🙂\n  if x:\n      go()")
	long := strings.Repeat("\ta line\n", 500) + "sk-test-openai"
	p.paste(long)
	p.sees("go()[paste 1: 501 lines]")
	check.EqualText(h, len(h.model.Requests()), 0)
	p.press("Enter")
	p.sees("more lines", "pong", idle)
	p.cursorAt(2)
	check.Contains(h, h.model.LastRequest().Fresh(), "你好🙂\nif x:\n\tgo()"+strings.Repeat("\ta line\n", 500))
	check.Contains(h, h.read(".chela/history.jsonl"), "[secret hidden]")

	p.say("/help")
	p.sees("/compact", "/sessions [name]  Open", "Ctrl-O")
	p.types("/ti")
	p.sees("▸ /tidy", "Clear the desk")
	p.press("Tab")
	p.say("now")
	p.sees("❯ /tidy now", "pong", idle)
	check.Contains(h, h.model.LastRequest().Fresh(), "Put things away.")

	p.say("/sessions")
	p.sees("▸ main", "this one")
	p.types("work")
	p.sees("▸ + work")
	p.press("Enter")
	p.sees("chela  work in")
	p.say("elsewhere")
	p.sees("❯ elsewhere", "pong", idle)
	check.EqualText(h, len(h.model.LastRequest().Messages), 1)
	p.say("/sessions")
	p.sees("▸ work", "main")
	p.press("Down", "Enter")
	p.sees("❯ elsewhere", "chela  main in", "❯ 你好🙂", "pong", "Going on from")
	p.say("/exit")
	p.ends(0)

	p = h.openPane(80, 24)
	p.sees("pong", "Going on from", idle)
	p.press("Up", "Up")
	p.sees("Going on from", "❯ elsewhere")
	p.press("C-c", "C-c")
	p.ends(130)
}

func TestTerminalThatIsSmallKeepsEveryLineOnce(t *testing.T) {
	h := newHome(t)
	var reply, want strings.Builder
	for i := range 120 {
		fmt.Fprintf(&reply, "- 第%03d行 is wider than this window\n", i)
		fmt.Fprintf(&want, "• 第%03d行 is wider than\n  this window\n", i)
	}
	h.model.Play(fakemodel.Reply{Text: reply.String()}, fakemodel.Reply{Text: "A line that needs a wider window."})
	p := h.openPane(24, 8)
	p.sees(idle)
	p.say("list")
	p.sees("❯ list\n\n"+want.String()+"\n❯ "+idle, "context")
	p.tmux("resize-window", "-x", "60", "-y", "20")
	p.sees(idle + ", / for commands")
	p.say("again")
	p.sees(want.String()+"\n❯ again\n\nA line that needs a wider window.", idle)
	p.shows("context", 1)

	h.model.Play(fakemodel.Reply{Hang: true})
	p.say("hang")
	h.awaitRequests(3)
	pid, err := strconv.Atoi(strings.TrimSpace(h.read("pid")))
	check.Must(h, err)
	check.Must(h, syscall.Kill(pid, syscall.SIGTERM))
	p.ends(130)
}

func TestTerminalOutlivesItsGateway(t *testing.T) {
	h := newHome(t)
	stop := h.startGateway()
	h.model.Play(fakemodel.Reply{Text: strings.Repeat("first try ", 20), Stall: true}, fakemodel.Reply{Text: "Recovered."}, fakemodel.Reply{Text: "Fine."})
	p := h.openPane(80, 24)
	p.sees(idle)
	p.say("one")
	p.sees("first try")
	stop()
	p.sees("connecting again")
	stop = h.startGateway()
	p.sees("Recovered.", idle)
	p.shows("Recovered.", 1)

	stop()
	p.say("/sessions") // uses up the connection that was still open, for which a turn would wait
	check.Eventually(h, "the list or an error", func() bool { return strings.Contains(p.text(), "this one") || strings.Contains(p.text(), "✗") })
	p.press("Escape")
	p.sees("Recovered.", idle)
	p.say("two")
	p.sees("❯ two", "gateway is not running", "Fine.", idle)
	h.startGateway() // beside the chela that the chat has opened
	p.say("three")
	p.sees("❯ three", "Fine.", idle)
	p.shows("gateway is not running", 1)
}

func TestTerminalInARepository(t *testing.T) {
	h := newHome(t)
	h.write("repo/.git/HEAD", "")
	h.write("repo/.env", "A=1")
	h.write(".chela/chela.json", `{tools: {exec: {mode: "ask"}}}`)
	h.cwd += "/repo"
	h.model.Play(execReply("expr 40 + 2"), fakemodel.Reply{Text: "Over."})
	p := h.openPane(200, 24)
	p.sees("Work in this repository")
	p.say("y")
	p.sees(" in ~/repo", idle)
	p.say("count")
	p.sees("chela trust", "▸ no")

	// The request outlives the process, and the next chat takes it up.
	pid, err := strconv.Atoi(strings.TrimSpace(h.read("repo/pid")))
	check.Must(h, err)
	check.Must(h, syscall.Kill(pid, syscall.SIGKILL))
	p = h.openPane(200, 24)
	p.sees("❯ count", "│ expr 40 + 2", "▸ no")
	p.press("Down", "Enter")
	p.sees("Allowed once.", "Over.", idle)
	check.Contains(h, h.model.LastRequest().Results()[0], "42")
	check.EqualText(h, strings.Count(h.model.LastRequest().Said(), "] "), 1)
}

func TestTerminalShowsALateReply(t *testing.T) {
	h := newHome(t)
	gate := make(chan struct{}, 1)
	h.delegate(gate)
	p := h.openPane(80, 24)
	p.sees(idle)
	p.say("delegate")
	p.sees("On it.", "waiting for sub-agents")
	p.say("ping")
	p.sees("pong")
	gate <- struct{}{}
	p.sees("There are 9137.", idle)
	for _, once := range []string{"On it.", "pong", "There are 9137."} {
		p.shows(once, 1)
	}
	p.say("delegate")
	p.sees("There are 9137.", "On it.", "waiting for sub-agents")
	p.press("Escape")
	p.sees("(stopped)", idle)
}
