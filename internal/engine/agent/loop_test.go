package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"chela/internal/core/event"
	"chela/internal/core/llm"
	"chela/internal/core/tool"
	"chela/internal/core/transcript"
	"chela/internal/core/work"
	"chela/internal/testkit/check"
	"chela/internal/tools/toolpool"
)

// fakes is the model and the journal of a loop, and a record of what happened in order.
type fakes struct {
	script func(step int, onDelta func(llm.Delta)) llm.Message
	run    func(tool.Call) tool.Result

	mu       sync.Mutex
	steps    int
	entries  []transcript.Entry
	open     []OpenCall
	startErr error
	trace    []string
	shown    string
}

func (w *fakes) note(format string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.trace = append(w.trace, fmt.Sprintf(format, args...))
}

func (w *fakes) Complete(_ context.Context, _ []llm.Message, onDelta func(llm.Delta)) (llm.Message, error) {
	w.steps++
	return w.script(w.steps, onDelta), nil
}

func (w *fakes) Messages() []llm.Message                { return transcript.Messages(w.entries) }
func (w *fakes) Open() []OpenCall                       { return slices.Clone(w.open) }
func (w *fakes) Steering(context.Context) (bool, error) { return false, nil }
func (w *fakes) Steer(context.Context) error            { return nil }

func (w *fakes) Start(_ context.Context, ids ...string) error {
	w.note("commit start %s", ids)
	return w.startErr
}

func (w *fakes) Append(_ context.Context, m llm.Message) error {
	w.note("commit %s", m.Role)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.entries = append(w.entries, transcript.Of(m))
	w.open = slices.DeleteFunc(w.open, func(c OpenCall) bool { return c.ID == m.ToolCallID })
	for _, call := range m.Calls() {
		w.open = append(w.open, OpenCall{Block: call})
	}
	return nil
}

// resume runs a new Loop on the journal, with the tools "look", which is read-only, and "change".
func (w *fakes) resume(t *testing.T) (Result, error) {
	run := func(_ context.Context, call tool.Call) (tool.Result, error) {
		w.note("run %s", call.ID)
		if w.run == nil {
			return tool.Text("same"), nil
		}
		return w.run(call), nil
	}
	schema := json.RawMessage(`{"type":"object","properties":{"n":{"type":"integer"}}}`)
	pool := toolpool.New([]tool.Tool{
		{ToolSpec: llm.ToolSpec{Name: "look", Schema: schema}, Traits: tool.Traits{ReadOnly: true}, Run: run},
		{ToolSpec: llm.ToolSpec{Name: "change", Schema: schema}, Run: run},
	}, toolpool.Options{Place: tool.Place{MaxBytes: 5000, MaxLines: 100}})
	loop := Loop{Model: w, Tools: pool, Journal: w, MaxSteps: 40, Emit: func(e event.Event) {
		w.note("announce %s", e.Kind)
		if e.Kind == event.Text {
			w.shown += e.Text
		}
	}}
	return loop.Run(t.Context())
}

func say(text string) llm.Message {
	return llm.Message{Role: llm.Assistant, Content: []llm.Block{llm.Text(text)}}
}

// calls takes "name" or "name n" for each call.
func calls(specs ...string) llm.Message {
	m := llm.Message{Role: llm.Assistant}
	for i, spec := range specs {
		name, n, _ := strings.Cut(spec+" 0", " ")
		m.Content = append(m.Content, llm.Block{Type: llm.ToolCallBlock, ID: fmt.Sprint(i), Name: name,
			Arguments: json.RawMessage(`{"n":` + strings.Fields(n)[0] + `}`)})
	}
	return m
}

func inTurn(replies ...llm.Message) func(int, func(llm.Delta)) llm.Message {
	return func(step int, _ func(llm.Delta)) llm.Message { return replies[(step-1)%len(replies)] }
}

func isLimit(err error) bool {
	e, ok := errors.AsType[*work.Error](err)
	return ok && e.Cause == work.CauseLimit
}

func TestCommitsThenActsThenAnnounces(t *testing.T) {
	w := &fakes{script: inTurn(calls("change"), say("done"))}
	if result, err := w.resume(t); err != nil || result.Reply.Text() != "done" {
		t.Fatal(result, err)
	}
	want := []string{"commit assistant", "commit start [0]", "announce toolStart", "run 0", "commit toolResult", "announce toolResult"}
	if !slices.Equal(w.trace, want) {
		t.Errorf("got %q", w.trace)
	}
}

func TestNothingRunsUnlessItsStartIsCommitted(t *testing.T) {
	w := &fakes{script: inTurn(calls("change")), startErr: errors.New("stale")}
	if _, err := w.resume(t); !errors.Is(err, w.startErr) || slices.Contains(w.trace, "run 0") {
		t.Errorf("got %v after %q", err, w.trace)
	}
}

func TestOnlyNeighbouringReadOnlyCallsRunTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, starts := time.Now(), make([]int, 5)
		w := &fakes{script: inTurn(calls("look 1", "look 2", "change 3", "change 4", "look 5"), say("done"))}
		w.run = func(call tool.Call) tool.Result {
			starts[call.ID[0]-'0'] = int(time.Since(began).Seconds())
			time.Sleep(time.Second)
			return tool.Text("ok")
		}
		if _, err := w.resume(t); err != nil || !slices.Equal(starts, []int{0, 0, 1, 2, 3}) {
			t.Errorf("the calls began at %v; %v", starts, err)
		}
	})
}

func TestBreaker(t *testing.T) {
	for name, c := range map[string]struct {
		script func(int, func(llm.Delta)) llm.Message
		steps  int
	}{
		"one call":    {inTurn(calls("change")), stopAtRepeat},
		"one batch":   {inTurn(calls("look 1", "look 2")), stopAtRepeat},
		"two in turn": {inTurn(calls("look"), calls("change")), 2 * stopAtRepeat},
		"a test after each new edit is progress, up to the step limit": {
			func(step int, _ func(llm.Delta)) llm.Message { return calls(fmt.Sprint("change ", step), "look") }, 40},
	} {
		w := &fakes{script: c.script}
		if _, err := w.resume(t); !isLimit(err) || w.steps != c.steps {
			t.Errorf("%s: %v after %d steps, want %d", name, err, w.steps, c.steps)
		}
	}
}

func askFirst(call tool.Call) tool.Result {
	if call.Answer == nil {
		return tool.Result{Wait: &tool.Wait{Kind: tool.ForInput, InputID: "other"}}
	}
	return tool.Text("answer " + call.Answer.Why)
}

func TestAWaitPausesTheStepAndTheAnswerReachesTheTool(t *testing.T) {
	w := &fakes{script: inTurn(calls("change", "change 1"), say("done")), run: askFirst}
	for i, answer := range []string{"1", "2"} {
		result, err := w.resume(t)
		if err != nil || result.Waiting == nil || result.Waiting.ID != fmt.Sprint(i) || result.Wait.InputID != "other" {
			t.Fatalf("got %+v, %v", result, err)
		}
		w.open[0].Answer = &tool.Answer{Why: answer}
	}
	if result, err := w.resume(t); err != nil || result.Reply == nil {
		t.Fatalf("got %+v, %v", result, err)
	}
	check.Equal(t, w.entries[1].Message.Text()+", "+w.entries[2].Message.Text(), "answer 1, answer 2")
}

func TestBreakerCountsAcrossWaits(t *testing.T) {
	w := &fakes{script: inTurn(calls("change")), run: askFirst}
	result, err := w.resume(t)
	for result.Waiting != nil && w.steps < 30 {
		w.open[0].Answer = &tool.Answer{Why: "no"}
		result, err = w.resume(t)
	}
	if !isLimit(err) || w.steps != stopAtRepeat {
		t.Errorf("got %v after %d steps", err, w.steps)
	}
}

func TestNoPieceOfTheSilenceTokenIsShown(t *testing.T) {
	for text, want := range map[string]string{"NO_REPLY": "", "\n no_reply\n": "", "No": "No", " NO_REPLY means silence": "NO_REPLY means silence"} {
		w := &fakes{script: func(_ int, onDelta func(llm.Delta)) llm.Message {
			for _, r := range text {
				onDelta(llm.Delta{Text: string(r)})
			}
			return say(text)
		}}
		if _, err := w.resume(t); err != nil || w.shown != want {
			t.Errorf("%q was shown as %q; %v", text, w.shown, err)
		}
	}
}

func TestADressedUpTokenIsSilenceAndABareTagIsNoAnswer(t *testing.T) {
	for text, want := range map[string]string{
		"**NO_REPLY**": "NO_REPLY", "[[reply_to_current]] HEARTBEAT_OK.": "HEARTBEAT_OK", "[[reply_to_current]]": "asked again", "MEDIA:a.png": "MEDIA:a.png",
	} {
		w := &fakes{script: inTurn(say(text), say("asked again"))}
		if result, err := w.resume(t); err != nil || result.Reply.Text() != want {
			t.Errorf("%q ended with %+v; %v", text, result.Reply, err)
		}
	}
}
