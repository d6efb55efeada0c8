package cli

import (
	"context"
	"os"
	"slices"
	"strings"

	"chela/internal/app"
	"chela/internal/approval"
	"chela/internal/event"
)

// showApproval puts a run's request to the person at the terminal, or takes it back. It needs s.mu.
func (s *screen) showApproval(e event.Event) {
	if end, ok := approval.ResolutionOf(e); ok && s.asking != nil && s.asking.ID == end.Request.ID {
		s.asking = nil
		s.note("(that request was answered elsewhere, or has expired)")
	}
	r, ok := approval.FromEvent(e)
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

// answer takes a typed line as the answer to the open request, and reports whether that used the
// line up. Other words are a message, which the app takes as a no.
func (s *screen) answer(ctx context.Context, service app.Service, line string, orDeny bool) bool {
	decision, err := approval.ParseDecision(line)
	if strings.TrimSpace(line) == "" || err != nil && orDeny {
		decision, err = approval.Deny, nil
	}
	s.mu.Lock()
	r := s.asking
	if r == nil || err != nil {
		s.mu.Unlock()
		return false
	}
	if !slices.Contains(r.AllowedDecisions, decision) {
		s.note("That is not offered here; answer y or n.")
		s.mu.Unlock()
		return true
	}
	s.asking = nil
	s.mu.Unlock()
	if _, err := ask(ctx, service, "chela.decide", (*app.App).Decide, app.Verdict{ID: r.ID, Decision: decision}); err != nil {
		s.say("error: %v", err)
	}
	return true
}

// awaitTurn waits for a turn or a signal, and meanwhile reads the answers to its requests. It reads
// the terminal only once there is one, so that what is typed ahead stays for the shell.
func (sys *System) awaitTurn(ctx context.Context, service app.Service, t *turn, display *screen, signals <-chan os.Signal) (signalled bool) {
	reading, stopReading := context.WithCancel(ctx)
	defer stopReading()
	keyboard, ended := &chat{sys: sys, interactive: true}, false
	for {
		select {
		case <-t.done:
			return false
		case <-signals:
			return true
		case <-display.asked:
			if ended {
				display.answer(ctx, service, "", true)
			} else if keyboard.lines == nil {
				keyboard.readLines(reading)
			}
		case line, ok := <-keyboard.lines:
			if !ok {
				keyboard.lines, ended = nil, true
			}
			display.answer(ctx, service, line, true)
		}
	}
}

// attended reports whether a person can both see a request and answer it.
func (sys *System) attended() bool { return isTerminal(sys.Stdin) && isTerminal(sys.Stderr) }
