//go:build linux

package crashtest

import (
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"chela/internal/core/work"
	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
)

// TestKillAtEveryCommitBoundary plays one scenario over and over, with the kill one boundary later
// each time, until the scenario ends first.
func TestKillAtEveryCommitBoundary(t *testing.T) {
	t.Parallel()
	seen := counts{}
	for boundary, reached := 1, true; reached && !t.Failed(); boundary++ {
		t.Run(fmt.Sprint(boundary), func(t *testing.T) {
			w := newTestEnv(t, t.TempDir(), fakemodel.OpenAI)
			u, p := w.newUser("main"), w.start(boundary)
			done := make(chan error, 1)
			go func() { done <- scenario(u) }()
			select {
			case <-p.ended:
				w.awaitExit(p, syscall.SIGKILL)
				p = w.start(0)
				check.Must(w, <-done)
				w.finish(p, seen, u)
			case err := <-done:
				check.Must(w, err)
				reached = false
				w.end(p, syscall.SIGKILL)
				w.audit(seen, u)
			}
		})
		if _, ran := seen["kills"]; !ran { // -run chose another boundary
			reached = boundary < 200
		}
	}
	t.Log(seen)
	for _, what := range []string{"calls with an unknown outcome", "resends of a stored message", "compactions"} {
		if seen["kills"] > 1 && seen[what] == 0 {
			t.Errorf("the scenario never led to %s", what)
		}
	}
}

// scenario waits for each outcome, so that its commits are the same every time.
func scenario(u *user) error {
	for _, what := range []string{act, talk, "/compact"} {
		if err := u.say(what, 8000); err != nil {
			return err
		}
		if err := u.await(); err != nil {
			return err
		}
	}
	return nil
}

// TestKillUnderLoad kills at random commit boundaries and at random times, while a session in each
// queue mode is kept busy. The seed fixes the choices, though not how the processes interleave.
func TestKillUnderLoad(t *testing.T) {
	t.Parallel()
	const killsPerEnv = 25
	kills, seed := int(envNumber(t, "CHELA_CRASH_KILLS", 12)), envNumber(t, "CHELA_CRASH_SEED", 1)
	perEnv := make([]counts, (kills+killsPerEnv-1)/killsPerEnv)
	for n := range perEnv {
		seen := counts{}
		perEnv[n] = seen
		t.Run(fmt.Sprintf("seed %d world %d", seed, n), func(t *testing.T) {
			t.Parallel()
			w := newTestEnv(t, t.TempDir(), []string{fakemodel.Anthropic, fakemodel.OpenAI}[n%2])
			w.killRepeatedly(rand.New(rand.NewPCG(seed, uint64(n))), min(killsPerEnv, kills-n*killsPerEnv), seen)
		})
	}
	t.Cleanup(func() {
		total := counts{}
		for _, seen := range perEnv {
			for what, count := range seen {
				total[what] += count
			}
		}
		t.Log(total)
	})
}

func (w *testEnv) killRepeatedly(random *rand.Rand, kills int, seen counts) {
	var (
		users   []*user
		group   errgroup.Group
		calm    atomic.Bool
		failure = make(chan error, 4)
	)
	for _, mode := range []work.QueueMode{work.Steer, work.Followup, work.Collect, work.Interrupt} {
		u, random := w.newUser(string(mode)), rand.New(rand.NewPCG(random.Uint64(), 0))
		users = append(users, u)
		group.Go(func() error {
			err := sendBursts(u, mode, random, &calm)
			if err != nil {
				failure <- err
			}
			return err
		})
	}
	for range kills {
		var timer <-chan time.Time
		dieAt := 1 + random.IntN(250)
		if random.IntN(2) == 0 {
			dieAt, timer = 0, time.After(time.Duration(random.IntN(600_000))*time.Microsecond)
		}
		p := w.start(dieAt)
		select {
		case <-timer:
		case <-p.ended:
		case err := <-failure:
			w.Fatal(err)
		}
		w.end(p, syscall.SIGKILL)
	}
	p := w.start(0)
	calm.Store(true)
	check.Must(w, group.Wait())
	w.finish(p, seen, users...)
}

// sendBursts sends bursts of messages, so that some find the session busy.
func sendBursts(u *user, mode work.QueueMode, random *rand.Rand, calm *atomic.Bool) error {
	kinds := []string{talk, talk, talk, act, act, act, actMore, actMore, daemon, "/compact"}
	if err := u.say("/queue "+string(mode), 0); err != nil {
		return err
	}
	for more := true; more; more = !calm.Load() {
		for range 1 + random.IntN(3) {
			if err := u.say(kinds[random.IntN(len(kinds))], random.IntN(8000)); err != nil {
				return err
			}
			time.Sleep(time.Duration(random.IntN(40)) * time.Millisecond)
		}
		if err := u.await(); err != nil {
			return err
		}
	}
	return nil
}
