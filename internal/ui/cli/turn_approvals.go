package cli

import (
	"context"
	"os"
	"slices"

	"chela/internal/api"
	"chela/internal/base/notify"
	"chela/internal/core/approval"
	"chela/internal/core/event"
)

// showApproval asks the user about a new approval request, or withdraws the question once the request has ended. The
// caller holds s.mu.
func (s *turnPrinter) showApproval(e event.Event) {
	if end := e.Resolution; end != nil && s.asking != nil && s.asking.ID == end.Request.ID {
		s.asking = nil
		s.note("(that request was answered elsewhere, or has expired)")
	}
	r, ok := e.Approval()
	if !ok {
		return
	}
	if !s.canAsk {
		s.note(r.Prompt())
		return
	}
	choices := "[y/N]"
	if r.Offers(approval.AllowSession) {
		choices = "[y/session/always/N]"
	} else if r.Offers(approval.AllowAlways) {
		choices = "[y/always/N]"
	}
	s.asking = &r
	notify.Wake(s.asked)
	s.note(r.Describe() + "\nAllow? " + choices)
}

// answer decides the open request by a typed line. Any text that is not a decision counts as a denial.
func (s *turnPrinter) answer(ctx context.Context, conn api.Conn, line string) {
	decision, err := approval.ParseDecision(line)
	if err != nil {
		decision = approval.Deny
	}
	s.mu.Lock()
	r := s.asking
	if r == nil {
		s.mu.Unlock()
		return
	}
	if !slices.Contains(r.AllowedDecisions, decision) {
		s.note("That is not offered here; answer y or n.")
		s.mu.Unlock()
		return
	}
	s.asking = nil
	s.mu.Unlock()
	if _, err := api.Decide.Call(ctx, conn, api.DecideRequest{ID: r.ID, Decision: decision}); err != nil {
		s.say("error: %v", err)
	}
}

func (s *turnPrinter) isAsking() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.asking != nil
}

// awaitTurn waits until the turn ends or a signal arrives, and returns the signal, if any. It reads a line only while a
// request is open, so that text typed ahead is left for the next turn or the shell.
func (k *lineReader) awaitTurn(ctx context.Context, conn api.Conn, t *turn, printer *turnPrinter, signals <-chan os.Signal) os.Signal {
	for {
		var answers <-chan string
		if printer.isAsking() {
			answers = k.lines()
		}
		select {
		case <-t.done:
			return nil
		case signal := <-signals:
			return signal
		case <-printer.asked:
		case line := <-answers: // At the end of the input the line is empty, which denies the request.
			printer.answer(ctx, conn, line)
		}
	}
}

// isInteractive reports whether the user can both see a question and answer it.
func (sys *System) isInteractive() bool { return isTerminal(sys.Stdin) && isTerminal(sys.Stderr) }
