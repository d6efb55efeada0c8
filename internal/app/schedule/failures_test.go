package schedule

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"chela/internal/app"
	"chela/internal/core/llm"
	"chela/internal/core/work"
	"chela/internal/store"
	"chela/internal/testkit/apptest"
	"chela/internal/tools/cron"
)

func (w *testEnv) statuses(q cron.Query) (oldestFirst string) {
	w.Helper()
	history, err := w.App.Jobs.Runs(w.Context(), q)
	w.Must(err)
	for _, run := range history.Entries {
		oldestFirst = run.Status + " " + oldestFirst
	}
	return strings.TrimSpace(oldestFirst)
}

func TestAMissedSlotCanBeRecordedInPlaceOfRun(t *testing.T) {
	withScheduler(t, `cron: {skipMissedJobs: true}`, says("wake up"), func(w *testEnv) {
		q := w.add(`{"schedule": {"expr": "0 1 * * *"}, "payload": {"message": "remind"}}`)
		w.down(90 * time.Minute)
		w.after(time.Second, 0)
		w.down(23*time.Hour + 31*time.Minute) // a minute late, which is not missed
		if w.after(time.Second, 1); w.statuses(q) != "skipped ok" {
			w.Error(w.statuses(q))
		}
	})
}

func TestADailyJobOutlastsAShortOutageWithNoAlert(t *testing.T) {
	withScheduler(t, "", func(llm.Message) (llm.Message, error) {
		if time.Now().UTC().Minute() < 2 {
			return llm.Message{}, &llm.Error{Kind: llm.Invalid, Message: "out of order"}
		}
		return apptest.Text("the news"), nil
	}, func(w *testEnv) {
		q := w.add(`{"schedule": {"expr": "1 0 * * *"}, "payload": {"message": "news"}}`)
		w.after(10*time.Minute, 3)
		job, err := w.App.Jobs.Get(w.Context(), q)
		w.Must(err)
		next := time.UnixMilli(job.State.NextRunAtMs).UTC().Format("01-02 15:04")
		if w.statuses(q) != "error error ok" || w.outbox(1)[0].Message.Text != "the news" || next != "01-02 00:01" {
			w.Errorf("%s, and next at %s", w.statuses(q), next)
		}
	})
}

func TestARunPastItsTimeIsStoppedBeforeItsRetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var running atomic.Int32
		w := &testEnv{Rig: apptest.New(t, apptest.Setup{Config: telegram + `cron: {retry: {maxAttempts: 1, backoffMs: [0]}}`, App: app.Options{
			Provider: apptest.Provider(func(ctx context.Context, _ llm.Request) (llm.Message, error) {
				if running.Add(1) > 1 {
					t.Error("two runs at once")
				}
				defer running.Add(-1)
				<-ctx.Done()
				time.Sleep(time.Second) // slow to let go
				return llm.Message{}, ctx.Err()
			}),
		}})}
		w.run()
		defer w.stop()
		q := w.add(`{"schedule": {"at": "1s"}, "payload": {"message": "think", "timeoutSeconds": 10}}`)
		time.Sleep(time.Minute)
		if w.statuses(q) != "error error" || running.Load() != 0 || !strings.Contains(w.outbox(1)[0].Message.Text, "has failed") {
			t.Errorf("%s, with %d running", w.statuses(q), running.Load())
		}
	})
}

func TestAReminderThatCannotBeDeliveredIsKeptAndNotRunAgain(t *testing.T) {
	withScheduler(t, "", says("tea time"), func(w *testEnv) {
		q := w.add(`{"schedule": {"at": "1s"}, "payload": {"message": "tea"}}`)
		w.after(2*time.Second, 1)
		d := w.outbox(1)[0]
		d.State, d.Error = store.DeliveryFailed, "blocked"
		w.Must(w.DB.SaveDelivery(w.Context(), d, false))
		w.after(2*time.Minute, 1)
		job, err := w.App.Jobs.Get(w.Context(), q)
		w.Must(err)
		if s := job.State; s.LastStatus != "ok" || s.LastDeliveryStatus != "not-delivered" || s.LastDeliveryError != "blocked" {
			w.Errorf("%+v", s)
		}
	})
}

func TestAHeartbeatSeesNoConversationAndGoesToTheOwnerNotTheLastChat(t *testing.T) {
	withScheduler(t, `agents: {defaults: {heartbeat: {every: "1m"}}}`, says("It is freezing."), func(w *testEnv) {
		w.Write("HEARTBEAT.md", "- the greenhouse")
		in := apptest.Input("a guest's words")
		in.From, in.Route = work.Sender{Channel: "telegram", ID: "9"}, work.Route{Channel: "telegram", Account: "default", To: "9"}
		w.Wait(w.Send(in))
		w.after(90*time.Second, 2)
		if to := w.outbox(2)[0].Message.Route; to.To != "7" || w.messages != 1 {
			w.Errorf("sent to %+v, after a request of %d messages", to, w.messages)
		}
	})
}
