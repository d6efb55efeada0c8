//go:build unix

package main

import (
	"syscall"
	"testing"

	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
)

func TestASuspendedTerminalLosesItsSessionAndRepeatsNothing(t *testing.T) {
	h := newHome(t)
	gate := make(chan struct{})
	h.model.Play(fakemodel.Reply{Calls: execReply("echo stale >stale").Calls, Gate: gate}, fakemodel.Reply{Text: "one"})
	suspended := h.command("agent", "-m", "first")
	suspended.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // as a shell starts a job
	check.Must(h, suspended.Start())
	h.awaitRequests(1)
	check.Must(h, suspended.Process.Signal(syscall.SIGTSTP))
	check.EqualText(h, h.ok("agent", "-m", "second"), "one\n") // it joins the run that it has taken over

	close(gate)
	check.Must(h, suspended.Process.Signal(syscall.SIGCONT))
	stdout, _ := suspended.exits(0)
	check.EqualText(h, stdout, "one\n")
	check.EqualText(h, len(h.model.Requests()), 2)
	check.EqualText(h, h.read(".chela/workspace/stale"), "")
}
