package cli

import (
	"context"
	"os"
	"slices"

	"chela/internal/api"
	"chela/internal/core/approval"
	"chela/internal/core/event"
)

// showApproval puts a run's request to the person at the terminal, or takes it back. It needs s.mu.
func (s *screen) showApproval(e event.Event) {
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
	if r.Offers(approval.AllowAlways) {
		choices = "[y/always/N]"
	}
	s.asking = &r
	select {
	case s.asked <- struct{}{}:
	default:
	}
	s.note(r.Describe() + "\nAllow? " + choices)
}

// answer takes a typed line as the answer to the open request. Any word that is no decision is a no.
func (s *screen) answer(ctx context.Context, conn api.Conn, line string) {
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

func (s *screen) isAsking() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.asking != nil
}

// attend waits for a turn or a signal, and meanwhile reads the answers to its requests. It takes a
// line only while there is one, so that what is typed ahead stays for the next turn or the shell.
func (k *keyboard) attend(ctx context.Context, conn api.Conn, t *turn, display *screen, signals <-chan os.Signal) os.Signal {
	for {
		var answers <-chan string
		if display.isAsking() {
			answers = k.lines()
		}
		select {
		case <-t.done:
			return nil
		case signal := <-signals:
			return signal
		case <-display.asked:
		case line := <-answers: // at the end of the input it is empty, and so a no
			display.answer(ctx, conn, line)
		}
	}
}

// attended reports whether a person can both see a request and answer it.
func (sys *System) attended() bool { return isTerminal(sys.Stdin) && isTerminal(sys.Stderr) }
