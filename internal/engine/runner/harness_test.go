package runner_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"chela/internal/config"
	"chela/internal/core/event"
	"chela/internal/core/tool"
	"chela/internal/core/transcript"
	"chela/internal/core/work"
	"chela/internal/engine/attempt"
	"chela/internal/engine/runner"
	"chela/internal/store"
	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
)

type harness struct {
	id       string
	priority int
	only     string // a prefix of the ids of the runs that it supports
	run      func(context.Context, attempt.Job) (attempt.Result, error)
}

func (h harness) ID() string    { return h.id }
func (h harness) Label() string { return h.id }
func (h harness) Supports(job attempt.Job) (int, bool) {
	return h.priority, strings.HasPrefix(job.Run.ID, h.only)
}

func (h harness) RunAttempt(ctx context.Context, job attempt.Job) (attempt.Result, error) {
	if h.run == nil {
		return reply("done"), nil
	}
	return h.run(ctx, job)
}

func reply(text string) (result attempt.Result) {
	result.Reply = new(apptest.Text(text))
	return result
}

// ask parks a run, and replies with the answer once there is one.
func ask(ctx context.Context, job attempt.Job) (result attempt.Result, err error) {
	if len(job.Run.Open) > 0 {
		return reply(job.Run.Open[0].Answer.Why), nil
	}
	_, err = job.Run.Append(ctx, transcript.Of(apptest.Call("ask", `{}`)))
	result.Waiting, result.Wait = &tool.Call{ID: "call1"}, &tool.Wait{Kind: tool.ForInput}
	return result, err
}

// parkedWait returns the wait of the main session's run.
func (b harnessRig) parkedWait() store.Wait {
	parked, err := b.db.Parked(b.t.Context(), apptest.Main)
	check.Must(b.t, err)
	return parked.Wait
}

// answer resolves a wait and resumes its run.
func (b harnessRig) answer(w store.Wait, text string) error {
	if err := b.db.Resolve(b.t.Context(), w, map[string]tool.Answer{w.CallID: {Why: text}}, nil); err != nil {
		return err
	}
	return b.Resume(w.SessionKey)
}

// harnessRig is a runner with one slot and no harness but the test's.
type harnessRig struct {
	*runner.Runner
	db     *store.Store
	t      *testing.T
	events *event.Subscription
}

func newHarnessRig(t *testing.T, dir string, harnesses ...harness) harnessRig {
	t.Helper()
	cfg, err := config.Load(config.Env{"CHELA_STATE_DIR": dir}, config.Registry{})
	check.Must(t, err)
	cfg.Agents.Defaults.MaxConcurrent = 1
	db, err := store.Open(t.Context(), dir, store.Options{})
	check.Must(t, err)
	opts := runner.Options{Store: db, Events: &event.Bus{}, Snapshot: func() attempt.Snapshot { return attempt.Snapshot{Config: cfg} }}
	for _, h := range harnesses {
		opts.Harnesses = append(opts.Harnesses, h)
	}
	b := harnessRig{Runner: runner.New(opts), db: db, t: t, events: opts.Events.Subscribe("")}
	t.Cleanup(b.close)
	return b
}

func (b harnessRig) close() {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	b.Drain(ctx)
	_ = b.db.Close() // perhaps for the second time
}

func (b harnessRig) submit(id string, changes ...func(*work.Input)) {
	b.t.Helper()
	_, err := b.Submit(b.t.Context(), input(id, changes...))
	check.Must(b.t, err)
	synctest.Wait()
}

func (b harnessRig) wait(id string) work.Outcome {
	b.t.Helper()
	o, err := b.Wait(b.t.Context(), id)
	check.Must(b.t, err)
	return o
}

func (b harnessRig) kinds() (kinds []event.Kind) {
	synctest.Wait()
	events, _ := b.events.Take()
	for _, e := range events {
		kinds = append(kinds, e.Kind)
	}
	return kinds
}

func bubble(t *testing.T, test func(*testing.T)) {
	t.Parallel()
	synctest.Test(t, test)
}

func TestHarnessOfHighestPriorityGetsTheRun(t *testing.T) {
	bubble(t, func(t *testing.T) {
		b := newHarnessRig(t, t.TempDir(), harness{id: "low", priority: -5, only: "a"}, harness{id: "high", priority: 9, only: "abc"},
			harness{id: "middle", priority: 1, only: "ab"}, harness{id: "later twin", priority: 1, only: "ab"})
		for id, want := range map[string]string{"a": "low", "ab": "middle", "abc": "high", "x": "config"} {
			b.submit(id)
			o := b.wait(id)
			check.Equal(t, o.Harness+string(o.Cause), want, id)
		}
	})
}

func TestPanicEndsOnlyItsRun(t *testing.T) {
	bubble(t, func(t *testing.T) {
		b := newHarnessRig(t, t.TempDir(), harness{}, harness{priority: 1, only: "bad", run: func(context.Context, attempt.Job) (attempt.Result, error) { panic("oops") }})
		b.submit("bad")
		b.submit("good")
		check.Equal(t, b.wait("bad").Cause, work.CauseInternal, "cause")
		check.Equal(t, b.wait("good").Reply, "done", "reply")
	})
}

func TestRunCanWaitForNestedWorkWithOneSlot(t *testing.T) {
	bubble(t, func(t *testing.T) {
		var b harnessRig
		b = newHarnessRig(t, t.TempDir(), harness{}, harness{priority: 1, only: "outer", run: func(ctx context.Context, _ attempt.Job) (attempt.Result, error) {
			_, err := b.Submit(ctx, input("inner", to("inner"), lane(work.Nested)))
			inner, waitErr := b.Wait(ctx, "inner")
			return reply("inner is " + inner.Reply), errors.Join(err, waitErr)
		}})
		b.submit("outer")
		check.Equal(t, b.wait("outer").Reply, "inner is done", "reply")
	})
}

func TestParkedRunHoldsNoSlotOrClockAndOutlivesARestart(t *testing.T) {
	bubble(t, func(t *testing.T) {
		dir, harnesses := t.TempDir(), []harness{{}, {priority: 1, only: "ask", run: ask}}
		b := newHarnessRig(t, dir, harnesses...)
		b.submit("ask")
		check.Equal(t, b.kinds(), []event.Kind{event.Start, event.Parked}, "events")
		b.submit("behind")
		b.submit("other", to("other"))
		check.Equal(t, b.wait("other").Reply, "done", "another session's reply")

		b.close()
		time.Sleep(24 * time.Hour)
		b = newHarnessRig(t, dir, harnesses...)
		_, err := b.Recover(t.Context())
		check.Must(t, err)
		check.Equal(t, len(b.kinds()), 0, "events after the restart")
		load, err := b.db.Workload(t.Context(), "")
		check.Must(t, err)
		check.Equal(t, load, store.Workload{Parked: 1, Waiting: 1}, "load")

		wait, other := b.parkedWait(), b.parkedWait()
		other.CallID = "call2"
		check.Equal(t, b.answer(other, "0"), store.ErrNotFound, "an answer to another call")
		check.Must(t, b.answer(wait, "1"))
		check.Equal(t, b.answer(wait, "2"), store.ErrNotFound, "a second answer")
		check.Equal(t, b.wait("ask").Reply, "1", "reply")
		check.Equal(t, b.wait("behind").Reply, "done", "the reply behind it")
		synctest.Wait()
		check.Equal(t, b.InMemory(), 0, "held in memory")
	})
}

func TestAResumedRunKeepsItsNotices(t *testing.T) {
	bubble(t, func(t *testing.T) {
		b := newHarnessRig(t, t.TempDir(), harness{run: func(ctx context.Context, job attempt.Job) (attempt.Result, error) {
			job.Emit(event.Event{Kind: event.Notice, Text: "each time"})
			if !job.Run.Resumed {
				job.Emit(event.Event{Kind: event.Notice, Text: "at first"})
			}
			return ask(ctx, job)
		}})
		b.submit("ask")
		synctest.Wait()
		check.Must(t, b.answer(b.parkedWait(), "1"))
		check.Equal(t, b.wait("ask").Notices, []string{"each time", "at first"}, "notices")
	})
}

func TestParkedRunGivesWay(t *testing.T) {
	for name, end := range map[string]func(harnessRig){
		"to a stop": func(b harnessRig) {
			b.submit("next")
			_, err := b.Stop(b.t.Context(), apptest.Main, "ask")
			check.Must(b.t, err)
		},
		"to an interruption": func(b harnessRig) { b.submit("next", mode(work.Interrupt)) },
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T) {
				b := newHarnessRig(t, t.TempDir(), harness{}, harness{priority: 1, only: "ask", run: ask})
				b.submit("ask")
				end(b)
				check.Equal(t, b.wait("ask").Status, work.Aborted, "status")
				check.Equal(t, b.wait("next").Reply, "done", "reply")
			})
		})
	}
}

func askAtTheLastMoment(ctx context.Context, job attempt.Job) (attempt.Result, error) {
	<-ctx.Done()
	return ask(ctx, job)
}

func TestStopCatchesARunThatIsParking(t *testing.T) {
	bubble(t, func(t *testing.T) {
		b := newHarnessRig(t, t.TempDir(), harness{run: askAtTheLastMoment})
		b.submit("ask")
		_, err := b.Stop(t.Context(), apptest.Main, "")
		check.Must(t, err)
		check.Equal(t, b.kinds(), []event.Kind{event.Start, event.End}, "events")
		check.Equal(t, b.wait("ask").Status, work.Aborted, "status")
	})
}

func TestShutdownKeepsARunThatIsParking(t *testing.T) {
	bubble(t, func(t *testing.T) {
		dir := t.TempDir()
		b := newHarnessRig(t, dir, harness{run: askAtTheLastMoment})
		b.submit("ask")
		b.close()
		b = newHarnessRig(t, dir, harness{run: ask})
		check.Must(t, b.answer(b.parkedWait(), "1"))
		check.Equal(t, b.wait("ask").Reply, "1", "reply")
	})
}

func TestStaleRunNeitherWritesNorSpeaks(t *testing.T) {
	bubble(t, func(t *testing.T) {
		var late error
		b := newHarnessRig(t, t.TempDir(), harness{run: func(ctx context.Context, job attempt.Job) (attempt.Result, error) {
			<-ctx.Done()
			job.Emit(event.Event{Kind: event.Text, Text: "late"})
			_, late = job.Run.Append(ctx, transcript.Of(apptest.Text("late")))
			return reply("late"), nil
		}})
		b.submit("A")
		_, err := b.Change(t.Context(), apptest.Main, b.db.Reset)
		check.Must(t, err)
		check.Equal(t, b.kinds(), []event.Kind{event.Start, event.End}, "events")
		check.Equal(t, late, store.ErrStale, "the late write")
		check.Equal(t, b.wait("A").Status, work.Aborted, "status")
	})
}
