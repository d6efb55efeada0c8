package tui

import (
	"slices"
	"strings"
	"time"

	"chela/internal/core/approval"
	"chela/internal/core/event"
	"chela/internal/core/work"
)

func (m *model) show(e event.Event) {
	r := &m.out.run
	switch e.Kind {
	case event.Start:
		m.echo(m.turnOf(e.RunID))
	case event.Joined:
		m.out.endWords()
		m.echo(m.turnOf(e.InputID))
	case event.Thinking:
		if len(r.thought) == 0 {
			r.thinking = time.Now()
		}
		r.thought = append(r.thought, e.Text...)
	case event.Text:
		m.out.endThought()
		r.said = append(r.said, e.Text...)
		m.out.put(r.reply.add(m.out.canvas, e.Text))
	case event.Reset:
		if r.reply, r.thought = (stream{}), nil; len(r.said) > 0 {
			r.said = nil
			m.out.note("That reply broke off.")
		}
	case event.Block:
		m.out.conclude(e.Text)
	case event.ToolStart:
		m.out.endWords()
		// A call that was approved starts a second time.
		r.cards = append(slices.DeleteFunc(r.cards, func(k card) bool { return k.call.ID == e.Call.ID }), newCard(*e.Call))
	case event.ToolResult:
		m.out.showResult(e)
		m.refresh()
	case event.Parked:
		if request, ok := e.Approval(); ok {
			m.ask(request)
		}
	case event.Decided:
		if end := e.Resolution; end != nil && m.withdraw(func(r approval.Request) bool { return r.ID == end.Request.ID }) && !m.stopping {
			m.out.note("That request was not answered here, and has ended.")
		}
	case event.Compaction:
		m.out.note("The older part of the conversation was summarised.")
	case event.Notice:
		if e.RunID == r.id {
			m.out.put(r.reply.end(m.out.canvas))
		}
		m.out.note(e.Text)
	case event.End:
		if e.InputID == e.RunID {
			m.echoUnlessStopped(m.turnOf(e.RunID), *e.Outcome)
			m.finish(*e.Outcome)
		}
	default:
	}
}

func (m *model) turnOf(id string) *turn {
	if i := slices.IndexFunc(m.turns, func(t *turn) bool { return t.id == id }); i >= 0 {
		return m.turns[i]
	}
	return nil
}

// withdraw takes requests back, and reports whether there were any.
func (m *model) withdraw(which func(approval.Request) bool) bool {
	before := len(m.requests)
	m.requests = slices.DeleteFunc(m.requests, which)
	return len(m.requests) < before
}

// finish shows how a run or a chat command ended, once.
func (m *model) finish(o work.Outcome) {
	t := m.turnOf(o.RunID)
	if o.Status == work.Aborted && (t == nil || t.shown) { // also once the run has ended, if its sub-agents had not
		defer m.out.noteStop(o)
	}
	if m.finished[o.RunID] {
		return
	}
	m.finished[o.RunID] = true
	m.withdraw(func(r approval.Request) bool { return r.RunID == o.RunID })
	switch {
	case o.RunID == m.out.run.id:
		m.out.conclude(o.Reply)
		m.out.closeRun()
	case t != nil && strings.EqualFold(t.text, "/help"):
		m.out.put(m.out.canvas.help(o.Reply))
	default:
		m.out.put(m.out.canvas.markdown(o.Reply))
	}
	if o.Status == work.Failed {
		m.out.complain(o.Error)
	}
}
