package acp_test

import (
	"context"
	"log/slog"
	"sync"
	"testing"

	"chela/internal/app/schedule"
	"chela/internal/tools/cron"
)

func TestAJobIsNotRetriedOnceAnExternalAgentHasHadIt(t *testing.T) {
	rig := newRig(t, external("plain", ""))
	jobs, finished := rig.App.Jobs, make(chan struct{}, 1)
	jobs.Listen(func(e cron.Event) {
		if e.Action == "finished" {
			finished <- struct{}{}
		}
	})
	job, err := jobs.Add(t.Context(), cron.Fields{"schedule": cron.Fields{"everyMs": 3_600_000}, "payload": cron.Fields{"message": "die"}})
	rig.Must(err)
	_, err = jobs.RunNow(t.Context(), cron.Query{ID: job.ID})
	rig.Must(err)
	ctx, stop := context.WithCancel(t.Context())
	var scheduler sync.WaitGroup
	scheduler.Go(func() { schedule.Run(ctx, rig.App.Services, rig.DB, slog.New(slog.DiscardHandler)) })
	<-finished
	stop()
	scheduler.Wait()
	job, err = jobs.Get(t.Context(), cron.Query{ID: job.ID})
	if s := job.State; err != nil || s.LastStatus != "error" || s.Pending != nil || !s.Alerted {
		t.Errorf("%+v, %v", s, err)
	}
}
