package tui

import (
	"cmp"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"chela/internal/base/texts"
	"chela/internal/core/event"
	"chela/internal/core/work"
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

// output draws what has finished, and queues it for the terminal's scrollback.
type output struct {
	canvas    canvas
	run       run
	folds     []func(canvas) []string // Each draws something that the last turn left out, for Ctrl-O.
	stopNoted bool                    // A stop has been reported since the last message.

	queue    []string
	printing bool
	batches  int
}

// put adds lines as they are.
func (out *output) put(lines []string) { out.queue = append(out.queue, lines...) }

// say adds a block, apart from the one before.
func (out *output) say(lines ...string) { out.put(append([]string{""}, lines...)) }

func (out *output) note(text string) {
	out.say(out.canvas.marked(span{"·", faint}, span{text, faint})...)
}

func (out *output) complain(text string) {
	out.say(out.canvas.marked(span{"✗", red}, span{text, red})...)
}

// message shows what the user said. Of a long one, the start is enough to know it by.
func (c canvas) message(text string) []string {
	const mostLines, mostBytes = 12, 4000
	lines := strings.SplitN(text, "\n", mostLines+1)
	more := strings.Count(text, "\n") + 1 - mostLines
	spans := []span{{texts.ElideMiddle(strings.Join(lines[:min(len(lines), mostLines)], "\n"), mostBytes), bold}}
	if more > 0 {
		spans = append(spans, span{"\n" + moreLines(more), faint | italic})
	}
	return c.marked(span{"❯", bold | accent}, spans...)
}

// frameHeight is the most that the frame may take. The rest of the screen is for print.
func frameHeight(height int) int { return max(height-max(height/4, 1), 1) }

// print hands over the next lines. Commands run side by side, so only one batch is on its way at a
// time; and a batch that did not fit above the frame would push the frame into the scrollback.
func (out *output) print(height int, done bool) tea.Cmd {
	switch {
	case out.printing:
		return nil
	case len(out.queue) == 0 && done:
		return tea.Quit
	case len(out.queue) == 0:
		return nil
	}
	n := min(len(out.queue), max(height-frameHeight(height), 1))
	var batch []string
	for _, line := range out.queue[:n] { // it may have been laid out for a wider window
		batch = append(batch, strings.Split(out.canvas.method.Hardwrap(line, out.canvas.width+1, true), "\n")...)
	}
	if out.queue, out.printing = out.queue[n:], true; len(batch) > n {
		out.queue = slices.Concat(batch[n:], out.queue)
	}
	// The reset keeps a lone empty line from being dropped.
	return tea.Sequence(tea.Println(strings.Join(batch[:n], "\n")+"\x1b[m"), func() tea.Msg {
		return change(func() { out.printing, out.batches = false, out.batches+1 })
	})
}

func (out *output) fold(whole func(canvas) []string) {
	out.folds = lastOf(append(out.folds, whole), mostFolds)
}

// unfold is Ctrl-O.
func (out *output) unfold() {
	if len(out.folds) == 0 {
		out.note("Nothing is folded away.")
	}
	for _, whole := range out.folds {
		out.say(whole(out.canvas)...)
	}
	out.folds = nil
}

func (out *output) endThought() {
	thought := strings.TrimSpace(string(out.run.thought))
	if out.run.thought = nil; thought == "" {
		return
	}
	took := max(time.Since(out.run.thinking).Round(time.Second), time.Second)
	out.say(out.canvas.line(span{"∴ Thought for " + took.String() + " (Ctrl-O unfolds)", faint | italic}))
	out.fold(func(c canvas) []string { return c.marked(span{"∴", faint}, span{thought, faint | italic}) })
}

func (out *output) endWords() {
	out.put(out.run.reply.end(out.canvas))
	out.endThought()
	out.run.said = nil
}

// conclude ends a message of the model's, and shows it if its pieces have not.
func (out *output) conclude(whole string) {
	said := strings.TrimSpace(string(out.run.said))
	rest, continues := strings.CutPrefix(strings.TrimSpace(whole), said)
	if continues && rest != "" {
		out.endThought()
		out.put(out.run.reply.add(out.canvas, rest))
	}
	if out.endWords(); !continues && !strings.HasSuffix(said, strings.TrimSpace(whole)) {
		out.put(out.canvas.markdown(whole))
	}
}

func (out *output) closeRun() {
	out.endWords()
	for _, k := range out.run.cards {
		out.say(out.canvas.cardTitle(k, span{"■", faint}))
	}
	out.run = run{}
}

func (out *output) showResult(e event.Event) {
	k := newCard(*e.Call)
	if i := slices.IndexFunc(out.run.cards, func(k card) bool { return k.call.ID == e.Call.ID }); i >= 0 {
		k.took = time.Since(out.run.cards[i].began)
		out.run.cards = slices.Delete(out.run.cards, i, i+1)
	}
	k.result = *e.Result
	lines, folded := out.canvas.card(k, false)
	if out.say(lines...); folded {
		out.fold(func(c canvas) []string {
			whole, _ := c.card(k, true)
			return whole
		})
	}
}

// noteStop speaks once, however many runs one Esc has ended.
func (out *output) noteStop(o work.Outcome) {
	if !out.stopNoted {
		out.stopNoted = true
		out.note("(" + cmp.Or(o.Error, "stopped") + ")")
	}
}
