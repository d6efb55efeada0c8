package store

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"chela/internal/core/llm"
	"chela/internal/core/transcript"
	"chela/internal/core/work"
	"chela/internal/testkit/check"
)

// countingBench also returns a function that says how many transactions the store has committed.
func countingStore(t *testing.T) (b testStore, commits func() int) {
	hooks := 0
	return newTestStore(t, t.TempDir(), Options{AroundCommit: func() { hooks++ }}), func() int { return hooks / 2 }
}

func endedContext(t *testing.T) context.Context {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	return ctx
}

// A method that is added to the store is covered without a change here.
func TestEveryMethodRefusesAnEndedContext(t *testing.T) {
	t.Parallel()
	b, commits := countingStore(t)
	run := b.begin("A", "hello")
	session, err := b.Session(t.Context(), mainKey)
	b.ok(err)
	lock, err := b.SessionLock(t.Context(), mainKey)
	b.ok(err)

	// Other arguments are zero. With a zero value of these types, some methods would have nothing to look up.
	arguments := []any{
		endedContext(t), session, stableCallID("A", 1, 1, 0),
		RunRecord{ModelCalls: []work.ModelCall{{Request: work.Request{To: 1}}}},
	}
	methods := map[string]reflect.Value{
		"Run.LiveEntries": reflect.ValueOf(run.LiveEntries), "Run.Steering": reflect.ValueOf(run.Steering),
		"Run.Steer": reflect.ValueOf(run.Steer), "SessionLock.Revoke": reflect.ValueOf(lock.Revoke),
	}
	for method, value := range reflect.ValueOf(b.Store).Methods() {
		if !slices.Contains([]string{"Path", "Close", "OutboxChanged", "RemoveAttachments", "DiskFull"}, method.Name) {
			methods[method.Name] = value
		}
	}

	before := commits()
	for name, method := range methods {
		var in []reflect.Value
		for parameter := range method.Type().Ins() {
			value := reflect.Zero(parameter)
			for _, argument := range arguments {
				if parameter != reflect.TypeFor[any]() && reflect.TypeOf(argument).AssignableTo(parameter) {
					value = reflect.ValueOf(argument)
				}
			}
			in = append(in, value)
		}
		if len(in) == 0 || method.Type().In(0) != reflect.TypeFor[context.Context]() {
			t.Errorf("%s does not take a context first", name)
			continue
		}
		out := method.Call(in)
		if err, _ := out[len(out)-1].Interface().(error); !errors.Is(err, context.Canceled) {
			t.Errorf("%s returned %v", name, err)
		}
	}
	check.Equal(b.t, commits(), before, "commits")
}

func TestAWriteThatIsStillWaitingIsWithdrawn(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		b := newTestStore(t, t.TempDir(), Options{})
		b.writer.lock <- struct{}{} // as if a commit were under way
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := b.Reset(ctx, "agent:main:late")
		check.Equal(b.t, err, context.DeadlineExceeded, "the error")
		<-b.writer.lock
		b.begin("A", "the next write")
		check.Equal(b.t, b.count("sessions"), 1, "sessions")
	})
}

func TestAWriteThatHasBegunIsCommitted(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		b := newTestStore(t, t.TempDir(), Options{})
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		b.writer.lock <- struct{}{}
		result := make(chan error)
		go func() {
			_, err := b.UpdateSettings(ctx, mainKey, func(s *Settings) {
				cancel()
				synctest.Wait() // until the caller has seen its context end
				s.Label = "kept"
			})
			result <- err
		}()
		synctest.Wait()
		b.writer.commitPending() // as another caller's write would
		<-b.writer.lock
		b.ok(<-result)
		session, err := b.Session(t.Context(), mainKey)
		b.ok(err)
		check.Equal(b.t, session.Settings.Label, "kept", "the label")
	})
}

func TestAStoppedRunStillRecordsWhatItDid(t *testing.T) {
	t.Parallel()
	b, ctx := newTestStore(t, t.TempDir(), Options{}), endedContext(t)
	run := b.begin("A", "go")
	_, err := run.Append(ctx, callsEntry("a"))
	b.ok(err)
	b.ok(run.Start(ctx, "a"))
	b.ok(run.Suspend(ctx))
	run, _ = b.claim()
	_, err = run.Append(ctx, transcript.Of(transcript.Failure("a", "exec", "stopped")))
	b.ok(err)
	run.AddModelCall(work.ModelCall{At: time.Now(), Usage: llm.Usage{Input: 7, Total: 7}})
	_, err = run.Finish(ctx, nil, work.Outcome{Status: work.Aborted})
	b.ok(err)
	check.Equal(b.t, []int{b.count("entries"), b.count("usage"), b.count("runs WHERE state = 'ended'")}, []int{3, 1, 1}, "rows")
}

func TestALongReadStopsWhenItsContextEnds(t *testing.T) {
	t.Parallel()
	b := newTestStore(t, t.TempDir(), Options{})
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	err := b.reader(ctx).row(`WITH RECURSIVE endless(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM endless) SELECT count(*) FROM endless`).scan(new(int))
	check.Equal(b.t, errors.Is(err, context.DeadlineExceeded), true, "the error")
	check.Equal(b.t, b.count("sessions"), 0, "the next read")
}
