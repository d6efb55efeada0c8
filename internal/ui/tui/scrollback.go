package tui

import (
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"chela/internal/base/texts"
)

// scrollback is the finished lines on their way to the terminal.
type scrollback struct {
	queue    []string
	printing bool
	batches  int
}

// put adds lines as they are.
func (m *model) put(lines []string) { m.scroll.queue = append(m.scroll.queue, lines...) }

// say adds a block, apart from the one before.
func (m *model) say(lines ...string) { m.put(append([]string{""}, lines...)) }

func (m *model) note(text string) {
	m.say(m.canvas.marked(span{"·", faint}, span{text, faint})...)
}

func (m *model) complain(text string) {
	m.say(m.canvas.marked(span{"✗", red}, span{text, red})...)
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
func (m *model) frameHeight() int { return max(m.height-max(m.height/4, 1), 1) }

// print hands over the next lines. Commands run side by side, so only one batch is on its way at a
// time; and a batch that did not fit above the frame would push the frame into the scrollback.
func (m *model) print() tea.Cmd {
	s := &m.scroll
	switch {
	case s.printing:
		return nil
	case len(s.queue) == 0 && m.done:
		return tea.Quit
	case len(s.queue) == 0:
		return nil
	}
	n := min(len(s.queue), max(m.height-m.frameHeight(), 1))
	var batch []string
	for _, line := range s.queue[:n] { // it may have been laid out for a wider window
		batch = append(batch, strings.Split(m.canvas.method.Hardwrap(line, m.canvas.width+1, true), "\n")...)
	}
	if s.queue, s.printing = s.queue[n:], true; len(batch) > n {
		s.queue = slices.Concat(batch[n:], s.queue)
	}
	// The reset keeps a lone empty line from being dropped.
	return tea.Sequence(tea.Println(strings.Join(batch[:n], "\n")+"\x1b[m"), func() tea.Msg {
		return change(func() { s.printing, s.batches = false, s.batches+1 })
	})
}
