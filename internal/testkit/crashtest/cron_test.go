//go:build linux

package crashtest

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"
	"time"

	"chela/internal/store"
	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
	"chela/internal/tools/cron"
)

// TestEachSlotRunsOnceUnderKills has each gateway die at a random commit boundary, until all jobs are done.
func TestEachSlotRunsOnceUnderKills(t *testing.T) {
	t.Parallel()
	const jobs = 3
	w, random := newTestEnv(t, t.TempDir(), fakemodel.OpenAI), rand.New(rand.NewPCG(6, 7))
	s, err := store.Open(t.Context(), w.state, store.Options{})
	check.Must(w, err)
	defer s.Close()
	for i := range jobs {
		now := time.Now().UnixMilli()
		job := cron.Job{
			ID: fmt.Sprint("job", i), Enabled: true, SessionTarget: "isolated", Schedule: cron.Schedule{Kind: "at", At: "2020-01-01T00:00:00Z"},
			Payload: cron.Payload{Message: fmt.Sprintf("<job%d act>", i)}, Delivery: cron.Delivery{Mode: "none"}, State: cron.State{NextRunAtMs: now},
		}
		check.Must(w, s.ChangeJob(t.Context(), job.ID, func(json.RawMessage) (*store.JobChange, error) { return &store.JobChange{Body: job, DueAt: now}, nil }))
	}
	for left := jobs; left > 0; {
		p := w.start(2 + random.IntN(14))
		check.Must(w, retry(w.Context(), func() (err error) {
			select {
			case <-p.ended:
				return nil
			default:
			}
			if left, err = s.CountJobs(t.Context()); left > 0 && err == nil {
				if ended, _ := s.JobRuns(t.Context(), "", 1, 0, new([]cron.Run)); ended < jobs {
					return errors.New("jobs are left")
				}
			}
			left = 0
			return err
		}))
		w.end(p, syscall.SIGKILL)
	}

	var runs []cron.Run
	_, err = s.JobRuns(t.Context(), "", 100, 0, &runs)
	check.Must(w, err)
	ran := map[string]bool{}
	for _, run := range runs { // A run that is killed three times fails, which also counts as its one outcome.
		ran[run.JobID] = true
	}
	effects := w.effects()
	slices.Sort(effects)
	if len(runs) != jobs || len(ran) != jobs || w.kills < 2 || len(effects) > jobs || len(slices.Compact(slices.Clone(effects))) != len(effects) {
		t.Errorf("after %d kills: the effects %q of %+v", w.kills, effects, runs)
	}
}
