package tui

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"

	"chela/internal/api"
	"chela/internal/core/approval"
	"chela/internal/core/event"
	"chela/internal/core/llm"
	"chela/internal/core/work"
)

const (
	// orderPatience is how long a message waits for a sign that the one before it was accepted.
	orderPatience = 2 * time.Second
	stopPatience  = 10 * time.Second
)

// turn is a message on its way to an outcome.
type turn struct {
	id, key, text string
	shown         bool // it is in the scrollback, and so no longer shown as waiting
	abandon       context.CancelFunc
	accepted      chan struct{}
	done          chan struct{}
}

// conversation is the work in progress.
type conversation struct {
	turns    []*turn // oldest first
	since    time.Time
	stopping bool

	// Turns that overlap hear the same events, each at its own pace. So a run is shown by one of them
	// only, and what comes of the next run before the last one's end waits in later.
	carriers map[string]*turn
	later    []heard
	finished map[string]bool

	requests []approval.Request
	asked    map[string]bool
}

// heard is an event, or with over set the end of the turn that was listening.
type heard struct {
	event.Event
	by   *turn
	over bool
	err  error
}

// send starts a turn at once. If the agent is busy, the session's queue mode says what that does.
func (m *model) send(text string) {
	if !m.opened {
		m.early = append(m.early, text)
		return
	}
	t := &turn{id: uuid.NewString(), text: text}
	if len(m.turns) == 0 {
		m.echo(t)
	}
	m.start(t)
}

func (m *model) start(t *turn) {
	in := m.template
	in.ID, in.Message = t.id, llm.UserText(t.text)
	var before *turn
	if len(m.turns) > 0 {
		before = m.turns[len(m.turns)-1]
	} else {
		m.since, m.out.folds = time.Now(), nil
	}
	m.out.stopNoted = false
	ctx, cancel := context.WithCancel(m.ctx)
	t.key, t.abandon, t.accepted, t.done = m.template.SessionKey, cancel, make(chan struct{}), make(chan struct{})
	m.turns, m.carriers[t.id] = append(m.turns, t), t
	m.spawn(func() change {
		accept := sync.OnceFunc(func() { close(t.accepted) })
		defer close(t.done)
		defer accept()
		defer cancel()
		if before != nil {
			select {
			case <-before.accepted:
			case <-time.After(orderPatience):
			case <-ctx.Done():
			}
		}
		var outcome work.Outcome
		err := ctx.Err()
		if err == nil {
			outcome, err = api.RunTurn.Call(ctx, m.Conn, api.TurnRequest{Input: in, OnEvent: func(e event.Event) {
				if e.RunID == t.id || e.InputID == t.id {
					accept()
				}
				m.post(change(func() { m.hear(heard{Event: e, by: t}) }))
			}})
		}
		return func() {
			m.hear(heard{Event: event.Event{Kind: event.End, RunID: t.id, Outcome: &outcome}, by: t, over: true, err: err})
		}
	})
}

func (m *model) echo(t *turn) {
	if t != nil && !t.shown {
		t.shown = true
		m.out.say(m.out.canvas.message(t.text)...)
	}
}

// hear puts what the turns hear into one order, with nothing twice.
func (m *model) hear(h heard) {
	if !h.over {
		if m.carriers[h.RunID] == nil && m.turns[0] == h.by {
			m.carriers[h.RunID] = h.by
		}
		if m.carriers[h.RunID] != h.by || m.finished[h.RunID] && h.Kind != event.Notice {
			return
		}
	}
	aside := h.Kind == event.Queued || h.Kind == event.Notice || h.Kind == event.Decided || h.Kind == event.End
	behind := slices.ContainsFunc(m.later, func(other heard) bool { return other.RunID == h.RunID })
	carries := h.over && m.carriers[m.out.run.id] == h.by
	if m.out.run.id != "" && m.out.run.id != h.RunID && !carries && (behind || !aside) {
		m.later = append(m.later, h)
		return
	}
	if !aside {
		m.out.run.id = h.RunID
	}
	if h.over {
		m.settle(h)
	} else {
		m.show(h.Event)
	}
	if later := m.later; m.out.run.id == "" {
		m.later = nil
		for _, next := range later {
			if slices.Contains(m.turns, next.by) {
				m.hear(next)
			}
		}
	}
}

// settle ends a turn, and shows what its events have not.
func (m *model) settle(h heard) {
	t, o := h.by, *h.Outcome
	switch other := m.carriers[o.RunID]; {
	case errors.Is(h.err, context.Canceled):
		m.finish(work.Outcome{RunID: t.id, Status: work.Aborted})
	case h.err != nil:
		m.finish(work.Outcome{RunID: t.id, Status: work.Failed, Error: h.err.Error()})
	case other == nil || other == t:
		m.echoUnlessStopped(t, o)
		m.finish(o)
	default: // it joined a run whose end another turn shows
		m.echo(t)
	}
	if m.carriers[m.out.run.id] == t {
		m.out.closeRun()
	}
	m.turns = slices.DeleteFunc(m.turns, func(other *turn) bool { return other == t })
	maps.DeleteFunc(m.carriers, func(_ string, carrier *turn) bool { return carrier == t })
	if !t.shown { // the agent never saw it, so it is the user's again
		if m.editor.at = len(m.editor.text); m.editor.text != "" {
			m.editor.insert("\n")
		}
		m.editor.paste(t.text)
	}
	if len(m.turns) == 0 {
		m.stopping = false
		clear(m.finished)
	}
	m.refresh()
}

func (m *model) echoUnlessStopped(t *turn, o work.Outcome) {
	if o.Status != work.Aborted {
		m.echo(t)
	}
}

// stop is Esc.
func (m *model) stop() {
	if m.stopping || len(m.turns) == 0 {
		return
	}
	m.stopping = true
	turns := slices.Clone(m.turns)
	m.spawn(func() change {
		m.stopAll(turns)
		return func() { m.stopping = false }
	})
}

// stopAll ends turns, the newest first, so that none starts in another's place.
func (m *model) stopAll(turns []*turn) {
	ctx, cancel := context.WithTimeout(m.ctx, stopPatience)
	defer cancel()
	for _, t := range slices.Backward(turns) {
		if runs, err := api.StopTurns.Call(ctx, m.Conn, api.StopRequest{SessionKey: t.key, InputID: t.id}); err != nil || len(runs) == 0 {
			t.abandon()
			<-t.done
			_, _ = api.StopTurns.Call(ctx, m.Conn, api.StopRequest{SessionKey: t.key, InputID: t.id}) // in case it was accepted in between
		}
		select {
		case <-t.done:
		case <-ctx.Done():
			t.abandon()
		}
	}
}

// ask puts a request to the user. All of it goes to the scrollback, however long it is.
func (m *model) ask(r approval.Request) {
	if m.asked[r.ID] {
		return
	}
	m.asked[r.ID], m.requests, m.chosen, m.picking = true, append(m.requests, r), 0, false
	title, details, _ := strings.Cut(r.Describe(), "\n")
	lines := m.out.canvas.marked(span{"?", bold | yellow}, span{title, bold})
	for line := range strings.Lines(details) {
		if command, ok := strings.CutPrefix(strings.TrimSuffix(line, "\n"), "  | "); ok {
			bar := m.out.canvas.paint("  │ ", yellow)
			lines = append(lines, hang(bar, bar, m.out.canvas.less(4).verbatim(command, plain))...)
		} else {
			lines = append(lines, hang("  ", "  ", m.out.canvas.less(2).wrap(span{strings.TrimSpace(line), faint}))...)
		}
	}
	m.out.say(lines...)
}

// answer decides the oldest request, if there is one.
func (m *model) answer(d approval.Decision) {
	if len(m.requests) == 0 {
		return
	}
	r := m.requests[0]
	m.requests, m.chosen = m.requests[1:], 0
	m.out.put([]string{m.out.canvas.line(span{"  " + describe(d), faint | italic})})
	if len(m.turns) == 0 { // another process sent it; an id that is known is not stored again, only waited for
		m.start(&turn{id: r.RunID, text: r.Summary, shown: true})
	}
	m.spawn(func() change {
		_, err := api.Decide.Call(m.ctx, m.Conn, api.DecideRequest{ID: r.ID, Decision: d})
		return func() {
			if err != nil {
				m.out.complain(err.Error())
				delete(m.asked, r.ID) // a refresh asks again if it still waits
			}
		}
	})
}

func describe(d approval.Decision) string {
	switch d {
	case approval.AllowOnce:
		return "Allowed once."
	case approval.AllowAlways:
		return "Allowed from now on."
	default:
		return "Denied."
	}
}
