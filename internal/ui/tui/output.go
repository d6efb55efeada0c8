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

const maxFolds = 20

// run is the state of the run that is being shown.
type run struct {
	id            string
	reply         stream
	streamed      []byte // It holds the model's text since the last tool call.
	thought       []byte
	thinkingSince time.Time // It is when the current reasoning began.
	cards         []card    // These are the calls in progress.
}

// output draws what has finished, and queues it for the terminal's scrollback.
type output struct {
	canvas    canvas
	run       run
	folds     []func(canvas) []string // Each function draws something that the last turn left out, for Ctrl-O.
	stopNoted bool                    // A stop has been reported since the last message.

	queue    []string
	printing bool
	batches  int
}

// addLines queues lines as they are.
func (out *output) addLines(lines []string) { out.queue = append(out.queue, lines...) }

// addBlock queues lines after an empty line.
func (out *output) addBlock(lines ...string) { out.addLines(append([]string{""}, lines...)) }

func (out *output) note(text string) {
	out.addBlock(out.canvas.withMarker(span{"·", faint}, span{text, faint})...)
}

func (out *output) showError(text string) {
	out.addBlock(out.canvas.withMarker(span{"✗", red}, span{text, red})...)
}

// message draws a message from the user. A long message is shortened.
func (c canvas) message(text string) []string {
	const maxLines, maxBytes = 12, 4000
	lines := strings.SplitN(text, "\n", maxLines+1)
	more := strings.Count(text, "\n") + 1 - maxLines
	spans := []span{{texts.ElideMiddle(strings.Join(lines[:min(len(lines), maxLines)], "\n"), maxBytes), bold}}
	if more > 0 {
		spans = append(spans, span{"\n" + moreLines(more), faint | italic})
	}
	return c.withMarker(span{"❯", bold | accent}, spans...)
}

// frameHeight returns how many rows the frame may take. The rest of the screen is kept for printed lines.
func frameHeight(height int) int { return max(height-max(height/4, 1), 1) }

// print returns the command that prints the next batch of queued lines. Bubble Tea runs commands concurrently, so only one
// batch is printed at a time. A batch must fit above the frame, or it would push the frame into the scrollback.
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
	for _, line := range out.queue[:n] { // The line may have been laid out for a wider window.
		batch = append(batch, strings.Split(out.canvas.method.Hardwrap(line, out.canvas.width+1, true), "\n")...)
	}
	if out.queue, out.printing = out.queue[n:], true; len(batch) > n {
		out.queue = slices.Concat(batch[n:], out.queue)
	}
	// The style reset keeps Bubble Tea from dropping a batch that is one empty line.
	return tea.Sequence(tea.Println(strings.Join(batch[:n], "\n")+"\x1b[m"), func() tea.Msg {
		return stateUpdate(func() { out.printing, out.batches = false, out.batches+1 })
	})
}

func (out *output) fold(whole func(canvas) []string) {
	out.folds = lastOf(append(out.folds, whole), maxFolds)
}

// unfold prints everything that was folded away. It handles Ctrl-O.
func (out *output) unfold() {
	if len(out.folds) == 0 {
		out.note("Nothing is folded away.")
	}
	for _, whole := range out.folds {
		out.addBlock(whole(out.canvas)...)
	}
	out.folds = nil
}

func (out *output) endThought() {
	thought := strings.TrimSpace(string(out.run.thought))
	if out.run.thought = nil; thought == "" {
		return
	}
	elapsed := max(time.Since(out.run.thinkingSince).Round(time.Second), time.Second)
	out.addBlock(out.canvas.line(span{"∴ Thought for " + elapsed.String() + " (Ctrl-O unfolds)", faint | italic}))
	out.fold(func(c canvas) []string { return c.withMarker(span{"∴", faint}, span{thought, faint | italic}) })
}

func (out *output) endMessage() {
	out.addLines(out.run.reply.end(out.canvas))
	out.endThought()
	out.run.streamed = nil
}

// finishMessage ends the model's message, and shows any part of the whole text that was not streamed.
func (out *output) finishMessage(whole string) {
	streamed := strings.TrimSpace(string(out.run.streamed))
	rest, continues := strings.CutPrefix(strings.TrimSpace(whole), streamed)
	if continues && rest != "" {
		out.endThought()
		out.addLines(out.run.reply.add(out.canvas, rest))
	}
	if out.endMessage(); !continues && !strings.HasSuffix(streamed, strings.TrimSpace(whole)) {
		out.addLines(out.canvas.markdown(whole))
	}
}

func (out *output) closeRun() {
	out.endMessage()
	for _, toolCard := range out.run.cards {
		out.addBlock(out.canvas.cardTitle(toolCard, span{"■", faint}))
	}
	out.run = run{}
}

func (out *output) showResult(e event.Event) {
	toolCard := newCard(*e.Call)
	if i := slices.IndexFunc(out.run.cards, func(toolCard card) bool { return toolCard.call.ID == e.Call.ID }); i >= 0 {
		toolCard.elapsed = time.Since(out.run.cards[i].began)
		out.run.cards = slices.Delete(out.run.cards, i, i+1)
	}
	toolCard.result = *e.Result
	lines, folded := out.canvas.card(toolCard, false)
	if out.addBlock(lines...); folded {
		out.fold(func(c canvas) []string {
			whole, _ := c.card(toolCard, true)
			return whole
		})
	}
}

// noteStop reports a stop once, even if one press of Esc ended several runs.
func (out *output) noteStop(o work.Outcome) {
	if !out.stopNoted {
		out.stopNoted = true
		out.note("(" + cmp.Or(o.Error, "stopped") + ")")
	}
}
