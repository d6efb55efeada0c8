package openaiapi

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"time"

	"chela/internal/api/protocol"
	"chela/internal/core/event"
	"chela/internal/core/work"
)

// eventStream writes server-sent events.
type eventStream struct {
	w      http.ResponseWriter
	cancel context.CancelFunc
}

func (e *eventStream) write(text string) {
	control := http.NewResponseController(e.w)
	_ = control.SetWriteDeadline(time.Now().Add(protocol.WriteTimeout)) // not every writer has one
	if _, err := io.WriteString(e.w, text); err != nil {
		e.cancel()
	}
	_ = control.Flush() // a failure shows in the next write
}

func (e *eventStream) send(name string, data object) {
	if name != "" {
		name = "event: " + name + "\n"
	}
	encoded, _ := json.Marshal(data) // only strings, numbers, maps and slices get here
	e.write(name + "data: " + string(encoded) + "\n\n")
}

// stream runs a turn and streams its reply. The status 200 means only that the turn was accepted.
func (s *server) stream(w http.ResponseWriter, r *http.Request, t *turn, d responseFormat) error {
	events := s.app.Events.Subscribe(t.SessionKey)
	defer events.Close()
	receipt, err := s.send(w, r, t)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	var outcome work.Outcome
	var f *apiError
	done := make(chan struct{})
	go func() {
		defer close(done)
		outcome, f = s.await(ctx, t)
	}()

	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Set("X-Accel-Buffering", "no")
	out := &eventStream{w: w, cancel: cancel}
	d.begin(out)
	text := &textBuffer{hold: s.holdBack, emit: func(piece string) { d.text(out, piece) }}
	live := t.ID
	if receipt.Duplicate { // A repeated request may have missed the start of a message, so it gets only the final reply.
		live = ""
	}
	s.follow(events, live, text, out, done)
	if f != nil {
		d.fail(out, f)
		return nil
	}
	text.complete(outcome.Reply)
	d.end(out, outcome)
	return nil
}

// follow passes a run's events to text, and sends keep-alive comments, until done is closed.
func (s *server) follow(events *event.Subscription, runID string, text *textBuffer, out *eventStream, done <-chan struct{}) {
	keepAlive := time.NewTicker(s.keepAlive)
	defer keepAlive.Stop()
	for ended := false; !ended; {
		select {
		case <-events.Ready():
		case <-text.due():
		case <-keepAlive.C:
			out.write(": keep-alive\n\n")
		case <-done:
			ended = true
		}
		batch, _ := events.Take() // a reader that fell behind still gets the reply
		for _, e := range batch {
			if e.RunID == runID {
				text.observe(e)
			}
		}
		if !ended {
			text.flushDue()
		}
	}
}
