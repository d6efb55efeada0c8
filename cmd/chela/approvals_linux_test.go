package main

import (
	"testing"

	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
)

func TestTheTerminalAsksBeforeACommand(t *testing.T) {
	h := newHome(t)
	h.ok("config", "set", "tools.exec.mode", "ask")
	done := fakemodel.Reply{Text: "Over."}
	h.model.Play(execReply("expr 40 + 2"), done, execReply("expr 40 + 3"), done, execReply("expr 40 + 2"), done, execReply("expr 40 + 4"), done,
		execReply("expr 40 + 5"), done)
	term := h.openTerminal()
	term.types("", prompt)
	term.types("one\n", "| expr 40 + 2", "[y/always/N]")
	term.types("always\n", "✓ 42", "Over.", prompt)
	term.types("two\n", "[y/always/N]")
	check.Contains(h, h.ok("approvals", "list"), "expr 40 + 3")
	term.types("n\n", "denied", "Over.", prompt)
	term.types(ctrlD)
	term.exits(0)

	h.ok("agent", "-m", "three")
	check.Contains(h, h.model.LastRequest().Results()[2], "42")
	h.ok("agent", "-m", "four")
	check.Contains(h, h.model.LastRequest().Results()[3], "nobody is here")
	term = h.openTerminal("agent", "-m", "five")
	term.types("", "[y/always/N]")
	term.types("y\n", "✓ 45")
	term.exits(0)

	h.ok("approvals", "allowlist", "add", "--agent", "main", "/usr/bin/git")
	check.Contains(h, h.ok("approvals", "policy"), "security allowlist, ask on-miss", "/usr/bin/git", `exactly "expr 40 + 2"`)
	h.ok("approvals", "allowlist", "remove", "/usr/bin/git")
	check.Contains(h, h.fails(2, "approvals", "allowlist", "add", "git status"), "only a program")
}
