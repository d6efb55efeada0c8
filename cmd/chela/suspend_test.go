//go:build unix

package main

import (
	"syscall"
	"testing"

	"chela/internal/testkit/fakemodel"
)

func TestASuspendedTerminalLosesItsSessionAndRepeatsNothing(t *testing.T) {
	h := newHome(t)
	gate := make(chan struct{})
	h.model.Play(fakemodel.Reply{Calls: execReply("echo stale >stale").Calls, Gate: gate}, fakemodel.Reply{Text: "one"})
	suspended := h.command("agent", "-m", "first")
	suspended.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // as a shell starts a job
	h.must(suspended.Start())
	h.awaitRequests(1)
	h.must(suspended.Process.Signal(syscall.SIGTSTP))
	h.equal(h.ok("agent", "-m", "second"), "one\n") // it joins the run that it has taken over

	close(gate)
	h.must(suspended.Process.Signal(syscall.SIGCONT))
	stdout, _ := suspended.exits(0)
	h.equal(stdout, "one\n")
	h.equal(len(h.model.Requests()), 2)
	h.equal(h.read(".chela/workspace/stale"), "")
}
