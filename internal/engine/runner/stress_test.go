package runner_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"strconv"
	"sync"
	"testing"
	"time"

	"chela/internal/api"
	"chela/internal/app"
	"chela/internal/core/event"
	"chela/internal/core/llm"
	"chela/internal/core/work"
	"chela/internal/store"
	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
)

// size is n, unless CHELA_TEST_RUNS asks for a longer test.
func size(n int) int {
	if asked, err := strconv.Atoi(os.Getenv("CHELA_TEST_RUNS")); err == nil {
		return asked
	}
	return n
}

func TestEveryAcknowledgedInputEndsExactlyOnce(t *testing.T) {
	const senders = 6
	model := apptest.Provider(func(ctx context.Context, req llm.Request) (llm.Message, error) {
		if len(req.Messages)%3 == 1 {
			return apptest.Call("glob", `{"pattern":"*"}`), ctx.Err()
		}
		return apptest.Text("done"), ctx.Err()
	})
	r := apptest.New(t, apptest.Setup{App: app.Options{Provider: model}, Config: `messages: {queue: {cap: 3}}`})
	feed := r.App.Events.Subscribe("")
	var (
		group        sync.WaitGroup
		acknowledged sync.Map
		events       []event.Event
		mu           sync.Mutex
	)
	collect := func() {
		mu.Lock()
		defer mu.Unlock()
		batch, err := feed.Take()
		if events = append(events, batch...); err != nil {
			t.Error(err)
		}
	}
	for sender := range senders {
		group.Go(func() {
			random := rand.New(rand.NewPCG(1, uint64(sender)))
			for i := range size(240) / senders {
				if id := meddle(t, r.App, random, fmt.Sprint(sender/2, "-", i), i); id != "" { // two senders share each id
					acknowledged.Store(id, true)
				}
				collect()
			}
		})
	}
	group.Wait()

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	outcomes, causes := map[string]work.Outcome{}, map[work.Cause]int{}
	for id := range acknowledged.Range {
		o, err := r.App.Turns.Wait(ctx, id.(string))
		r.Must(err)
		outcomes[id.(string)] = o
		causes[o.Cause]++
	}
	r.App.Drain(ctx)
	collect()
	t.Logf("causes: %v", causes)
	check.Equal(t, causes[work.CauseInternal]+causes[work.CauseCrashed], 0, "internal errors")

	ends, running := map[string]int{}, map[string]string{}
	for _, e := range events {
		switch {
		case e.Kind == event.End:
			ends[e.InputID]++
			check.Equal(t, e.Outcome.Cause, outcomes[e.InputID].Cause, "the announced cause")
			if running[e.SessionKey] == e.RunID {
				delete(running, e.SessionKey)
			}
		case ends[e.RunID] > 0:
			t.Errorf("%s came after the end of %s", e.Kind, e.RunID)
		case e.Kind == event.Start:
			check.Equal(t, running[e.SessionKey], "", "the run beside "+e.RunID)
			running[e.SessionKey] = e.RunID
		}
	}
	for id := range outcomes {
		check.Equal(t, ends[id], 1, "ends of "+id)
	}
	load, err := r.App.Reports.Workload(t.Context(), "")
	r.Must(err)
	check.Equal(t, load, store.Workload{}, "unfinished work")
}

// meddle does one random thing to a session, and returns id if that was an acknowledged input.
func meddle(t *testing.T, a *app.App, random *rand.Rand, id string, round int) (acknowledged string) {
	in := input(id, to(fmt.Sprint(round%3)))
	var err error
	switch n := random.IntN(24); {
	case n < 6:
		actions := []api.Action{api.Reset, api.Delete, api.Archive, api.Unarchive, api.Unarchive, api.Unarchive}
		_, err = a.Sessions.Change(t.Context(), api.ChangeRequest{SessionKey: in.SessionKey, Action: actions[n]})
	case n == 6:
		_, err = a.Turns.Stop(t.Context(), api.StopRequest{SessionKey: in.SessionKey})
	default:
		in.Mode = []work.QueueMode{work.Steer, work.Followup, work.Collect, work.Interrupt}[n%4]
		if _, err = a.Turns.Send(t.Context(), in); err == nil {
			acknowledged = id
		}
		if err == nil && n%3 == 0 {
			_, err = a.Turns.Wait(t.Context(), id)
		}
	}
	if err != nil && !errors.Is(err, store.ErrArchived) && !errors.Is(err, store.ErrNotFound) {
		t.Error(err)
	}
	return acknowledged
}

type footprint struct{ heap, goroutines, files int }

func measure() footprint {
	runtime.GC()
	runtime.GC() // pools take two collections to empty
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	files, _ := os.ReadDir("/dev/fd") // none on Windows
	return footprint{int(stats.HeapAlloc), runtime.NumGoroutine(), len(files)}
}

func TestShortRunsLeaveNothingBehind(t *testing.T) {
	const warmUp = 20
	r := apptest.New(t, apptest.Setup{Model: []fakemodel.Option{fakemodel.NoRecord}})
	runs := size(100)
	var before footprint
	for i := range warmUp + runs {
		if i == warmUp {
			before = measure()
		}
		if o, _ := r.Turn(input(fmt.Sprint("job", i), to(fmt.Sprint("job", i)), lane(work.Background))); o.Reply != "pong" {
			t.Fatalf("outcome: %+v", o)
		}
	}
	r.App.Drain(t.Context())
	after := measure()
	t.Logf("%d runs: %+v, then %+v", runs, before, after)
	if after.heap > before.heap+512<<10 || after.goroutines > before.goroutines+8 || after.files > before.files+8 {
		t.Errorf("the process grew from %+v to %+v", before, after)
	}
}

func BenchmarkTurn(b *testing.B) {
	for _, history := range []int{0, 200} {
		b.Run(fmt.Sprint("after ", history, " turns"), func(b *testing.B) {
			r := apptest.New(b, apptest.Setup{Model: []fakemodel.Option{fakemodel.NoRecord}})
			for range history {
				r.Say("hello")
			}
			for i := 0; b.Loop(); i++ {
				in := apptest.Input("hello")
				if history == 0 {
					in.SessionKey = fmt.Sprint(i)
				}
				check.Equal(b, r.Wait(r.Send(in)).Reply, "pong", "reply")
			}
		})
	}
}

func BenchmarkTurnWithATool(b *testing.B) {
	r := apptest.New(b, apptest.Setup{Model: []fakemodel.Option{fakemodel.NoRecord}})
	r.Write("a.txt", "text")
	r.Model.Script(func(req fakemodel.Request) fakemodel.Reply {
		if len(req.Results()) == 0 {
			return fakemodel.Reply{Calls: []fakemodel.Call{{Name: "read", Args: `{"path":"a.txt"}`}}}
		}
		return fakemodel.Reply{Text: "pong"}
	})
	for i := 0; b.Loop(); i++ {
		check.Equal(b, r.Wait(r.Send(input(fmt.Sprint(i), to(fmt.Sprint(i))))).Reply, "pong", "reply")
	}
}
