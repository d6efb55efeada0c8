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
		m.out.endMessage()
		m.echo(m.turnOf(e.InputID))
	case event.Thinking:
		if len(r.thought) == 0 {
			r.thinkingSince = time.Now()
		}
		r.thought = append(r.thought, e.Text...)
	case event.Text:
		m.out.endThought()
		r.streamed = append(r.streamed, e.Text...)
		m.out.addLines(r.reply.add(m.out.canvas, e.Text))
	case event.Reset:
		if r.reply, r.thought = (stream{}), nil; len(r.streamed) > 0 {
			r.streamed = nil
			m.out.note("That reply broke off.")
		}
	case event.Block:
		m.out.finishMessage(e.Text)
	case event.ToolStart:
		m.out.endMessage()
		// A call that was approved starts a second time.
		r.cards = append(slices.DeleteFunc(r.cards, func(toolCard card) bool { return toolCard.call.ID == e.Call.ID }), newCard(*e.Call))
	case event.ToolResult:
		m.out.showResult(e)
		m.refresh()
	case event.Parked:
		if request, ok := e.Approval(); ok {
			m.ask(request)
		}
	case event.Decided:
		if end := e.Resolution; end != nil && m.removeRequests(func(r approval.Request) bool { return r.ID == end.Request.ID }) && !m.stopping {
			m.out.note("That request was not answered here, and has ended.")
		}
	case event.Compaction:
		m.out.note("The older part of the conversation was summarised.")
	case event.Notice:
		if e.RunID == r.id {
			m.out.addLines(r.reply.end(m.out.canvas))
		}
		m.out.note(e.Text)
	case event.End:
		if e.InputID == e.RunID {
			m.echoUnlessStopped(m.turnOf(e.RunID), *e.Outcome)
			m.finish(*e.Outcome)
		}
	}
}

func (m *model) turnOf(id string) *turn {
	if i := slices.IndexFunc(m.turns, func(t *turn) bool { return t.id == id }); i >= 0 {
		return m.turns[i]
	}
	return nil
}

// removeRequests removes the approval requests that match, and reports whether there were any.
func (m *model) removeRequests(which func(approval.Request) bool) bool {
	before := len(m.requests)
	m.requests = slices.DeleteFunc(m.requests, which)
	return len(m.requests) < before
}

// finish shows how a run or a chat command ended. A second call for the same run shows no reply again.
func (m *model) finish(o work.Outcome) {
	t := m.turnOf(o.RunID)
	if o.Status == work.Aborted && (t == nil || t.shown) { // This also applies to a finished run whose sub-agents were still working.
		defer m.out.noteStop(o)
	}
	if m.finished[o.RunID] {
		return
	}
	m.finished[o.RunID] = true
	m.background.tracker.Shown(o.RunID)
	m.removeRequests(func(r approval.Request) bool { return r.RunID == o.RunID })
	switch {
	case o.RunID == m.out.run.id:
		m.out.finishMessage(o.Reply)
		m.out.closeRun()
	case t != nil && strings.EqualFold(t.text, "/help"):
		m.out.addLines(m.out.canvas.help(o.Reply))
	default:
		m.out.addLines(m.out.canvas.markdown(o.Reply))
	}
	if o.Status == work.Failed {
		m.out.showError(o.Error)
	}
}
