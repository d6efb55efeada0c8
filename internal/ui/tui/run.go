package tui

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"chela/internal/core/event"
	"chela/internal/core/work"
	"chela/internal/tools/approval"
)

const mostFolds = 20

// run is the one that is being shown.
type run struct {
	id       string
	reply    stream
	said     []byte // since the last tool call
	thought  []byte
	thinking time.Time // since when
	cards    []card    // the calls in progress
}

func (m *model) show(e event.Event) {
	r := &m.run
	switch e.Kind {
	case event.Start:
		m.echo(m.turnOf(e.RunID))
	case event.Joined:
		m.endWords()
		m.echo(m.turnOf(e.InputID))
	case event.Thinking:
		if len(r.thought) == 0 {
			r.thinking = time.Now()
		}
		r.thought = append(r.thought, e.Text...)
	case event.Text:
		m.endThought()
		r.said = append(r.said, e.Text...)
		m.put(r.reply.add(m.canvas, e.Text))
	case event.Reset:
		if r.reply, r.thought = (stream{}), nil; len(r.said) > 0 {
			r.said = nil
			m.note("That reply broke off.")
		}
	case event.Block:
		m.conclude(e.Text)
	case event.ToolStart:
		m.endWords()
		// A call that was approved starts a second time.
		r.cards = append(slices.DeleteFunc(r.cards, func(k card) bool { return k.call.ID == e.Call.ID }), newCard(*e.Call))
	case event.ToolResult:
		m.showResult(e)
	case event.Parked:
		if request, ok := approval.FromEvent(e); ok {
			m.ask(request)
		}
	case event.Decided:
		if end, ok := approval.ResolutionOf(e); ok && m.withdraw(func(r approval.Request) bool { return r.ID == end.Request.ID }) && !m.stopping {
			m.note("That request was not answered here, and has ended.")
		}
	case event.Compaction:
		m.note("The older part of the conversation was summarised.")
	case event.Notice:
		if e.RunID == r.id {
			m.put(r.reply.end(m.canvas))
		}
		m.note(e.Text)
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

func (m *model) showResult(e event.Event) {
	k := newCard(*e.Call)
	if i := slices.IndexFunc(m.run.cards, func(k card) bool { return k.call.ID == e.Call.ID }); i >= 0 {
		k.took = time.Since(m.run.cards[i].began)
		m.run.cards = slices.Delete(m.run.cards, i, i+1)
	}
	k.result = *e.Result
	lines, folded := m.canvas.card(k, false)
	if m.say(lines...); folded {
		m.fold(func(c canvas) []string {
			whole, _ := c.card(k, true)
			return whole
		})
	}
	m.refresh()
}

func (m *model) fold(whole func(canvas) []string) {
	m.folds = lastOf(append(m.folds, whole), mostFolds)
}

// unfold is Ctrl-O.
func (m *model) unfold() {
	if len(m.folds) == 0 {
		m.note("Nothing is folded away.")
	}
	for _, whole := range m.folds {
		m.say(whole(m.canvas)...)
	}
	m.folds = nil
}

func (m *model) endThought() {
	thought := strings.TrimSpace(string(m.run.thought))
	if m.run.thought = nil; thought == "" {
		return
	}
	took := max(time.Since(m.run.thinking).Round(time.Second), time.Second)
	m.say(m.canvas.line(span{"∴ Thought for " + took.String() + " (Ctrl-O unfolds)", faint | italic}))
	m.fold(func(c canvas) []string { return c.marked(span{"∴", faint}, span{thought, faint | italic}) })
}

func (m *model) endWords() {
	m.put(m.run.reply.end(m.canvas))
	m.endThought()
	m.run.said = nil
}

// conclude ends a message of the model's, and shows it if its pieces have not.
func (m *model) conclude(whole string) {
	said := strings.TrimSpace(string(m.run.said))
	rest, continues := strings.CutPrefix(strings.TrimSpace(whole), said)
	if continues && rest != "" {
		m.endThought()
		m.put(m.run.reply.add(m.canvas, rest))
	}
	if m.endWords(); !continues && !strings.HasSuffix(said, strings.TrimSpace(whole)) {
		m.put(m.canvas.markdown(whole))
	}
}

func (m *model) closeRun() {
	m.endWords()
	for _, k := range m.run.cards {
		m.say(m.canvas.cardTitle(k, span{"■", faint}))
	}
	m.run = run{}
}

// finish shows how a run or a chat command ended, once.
func (m *model) finish(o work.Outcome) {
	t := m.turnOf(o.RunID)
	if o.Status == work.Aborted && (t == nil || t.shown) { // also once the run has ended, if its sub-agents had not
		defer m.noteStop(o)
	}
	if m.finished[o.RunID] {
		return
	}
	m.finished[o.RunID] = true
	m.withdraw(func(r approval.Request) bool { return r.RunID == o.RunID })
	switch {
	case o.RunID == m.run.id:
		m.conclude(o.Reply)
		m.closeRun()
	case t != nil && strings.EqualFold(t.text, "/help"):
		m.put(m.canvas.help(o.Reply))
	default:
		m.put(m.canvas.markdown(o.Reply))
	}
	if o.Status == work.Failed {
		m.complain(o.Error)
	}
}

// noteStop speaks once, however many runs one Esc has ended.
func (m *model) noteStop(o work.Outcome) {
	if !m.stopNoted {
		m.stopNoted = true
		m.note("(" + cmp.Or(o.Error, "stopped") + ")")
	}
}
