package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"chela/internal/base/texts"
	"chela/internal/core/approval"
	"chela/internal/core/event"
	"chela/internal/core/llm"
	"chela/internal/core/reply"
	"chela/internal/core/tool"
	"chela/internal/core/work"
	"chela/internal/ui/tui"
)

const previewBytes = 100

// screen shows runs as they happen: the model's words on stdout, and all else on stderr.
type screen struct {
	out, progress io.Writer
	stream        bool // show words as they come, and not only the reply
	quiet         bool // leave tool calls out
	colour        bool
	canAsk        bool          // somebody is at the keyboard
	asked         chan struct{} // signals that a request was put

	mu       sync.Mutex
	tags     reply.Stream
	streamed strings.Builder // the words on screen since the last block
	answered string          // the last run whose reply was shown
	asking   *approval.Request
	thinking bool
	midLine  bool
}

func (sys *System) newScreen(stream bool) *screen {
	colour := isTerminal(sys.Stderr) && sys.Env["NO_COLOR"] == "" && sys.Env["TERM"] != "dumb"
	return &screen{out: sys.Stdout, progress: sys.Stderr, stream: stream, colour: colour, canAsk: sys.attended(), asked: make(chan struct{}, 1)}
}

func (s *screen) show(e event.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch e.Kind {
	case event.Text:
		if s.thinking = false; s.stream {
			s.streamed.WriteString(e.Text)
			s.write(s.tags.Add(e.Text))
		}
	case event.Thinking:
		if !s.thinking && s.stream {
			s.note("thinking…")
		}
		s.thinking = true
	case event.Reset:
		if s.streamed.Len() > 0 {
			s.note("(that reply broke off)")
		}
		s.endWords()
	case event.Block:
		s.endWords()
	case event.ToolStart:
		if s.endWords(); !s.quiet { // narration that held only markers has no Block
			s.note("→ " + describeCall(*e.Call))
		}
	case event.ToolResult:
		if !s.quiet {
			s.note("  " + describeResult(e.Result.Content, e.Result.IsError))
		}
	case event.Parked, event.Decided:
		s.showApproval(e)
	case event.Queued:
		s.note("(queued until the agent can take it)")
	case event.Compaction:
		s.note("(the older part of the conversation was summarised)")
	case event.Notice:
		s.note(e.Text)
	case event.End:
		if e.InputID == e.RunID && s.stream {
			s.reply(*e.Outcome)
		}
	default:
	}
}

// settle shows what is still missing of a turn's reply.
func (s *screen) settle(t *turn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.asking != nil && s.asking.RunID == t.outcome.RunID {
		s.asking = nil
	}
	if t.outcome.RunID == t.in.ID && !t.outcome.Combined || !s.stream {
		s.reply(t.outcome)
	}
	s.endLine()
}

func (s *screen) reply(o work.Outcome) {
	if s.answered == o.RunID {
		return
	}
	s.answered = o.RunID
	if o.Reply != "" && o.Reply != strings.TrimSpace(s.streamed.String()) {
		s.endWords()
		s.write(s.tags.Add(o.Reply))
	}
	s.endWords()
}

// endWords ends a message of the model's.
func (s *screen) endWords() {
	s.endLine()
	s.streamed.Reset()
	s.tags, s.thinking = reply.Stream{}, false
}

// write keeps a model's text from driving the terminal. A pipe gets it as it is.
func (s *screen) write(text string) {
	if s.stream {
		text = texts.Printable(text)
	}
	if text != "" {
		fmt.Fprint(s.out, text)
		s.midLine = !strings.HasSuffix(text, "\n")
	}
}

func (s *screen) endLine() {
	if s.write(s.tags.Flush()); s.midLine {
		s.write("\n")
	}
}

func (s *screen) note(text string) {
	s.endLine()
	if text = texts.Printable(text); s.colour {
		text = "\x1b[2m" + text + "\x1b[0m"
	}
	fmt.Fprintln(s.progress, text)
}

// say is note for callers outside the screen.
func (s *screen) say(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.note(fmt.Sprintf(format, args...))
}

func describeCall(call tool.Call) string {
	return texts.Line(call.Name+" "+tui.Subject(call), previewBytes)
}

// describeResult gives a result's first line, and the note in brackets with which a command ends badly.
func describeResult(content []llm.Block, failed bool) string {
	text := strings.TrimSpace(reply.Unwrapped(llm.JoinText(content)))
	text, ending := strings.TrimSpace(strings.TrimSuffix(text, "\n[exit code 0]")), ""
	if i := strings.LastIndexByte(text, '\n'); i > 0 && strings.HasPrefix(text[i+1:], "[") && strings.HasSuffix(text, "]") && (failed || strings.HasPrefix(text[i+1:], "[exit code")) {
		text, ending, failed = text[:i], " "+texts.Line(text[i+1:], previewBytes), true
	}
	first, _, _ := strings.Cut(text, "\n")
	line := texts.Line(first, previewBytes)
	if more := strings.Count(text, "\n"); more > 0 {
		line += fmt.Sprintf(" (+%s)", texts.Count(more, "line"))
	}
	if failed {
		return "✗ " + line + ending
	}
	return "✓ " + line
}

// report shows how a turn ended.
func (s *screen) report(t *turn) error {
	s.settle(t)
	switch err := t.failure(); {
	case err == nil:
	case t.outcome.Status == work.Aborted || errors.Is(err, context.Canceled):
		s.say("(%s)", cmp.Or(t.outcome.Error, "stopped"))
	default:
		s.say("error: %v", err)
		return &exitError{status: exitStatus(err)}
	}
	return nil
}
