package schedule

import (
	"database/sql"
	"strings"
	"testing"
	"time"

	"chela/internal/api"
	"chela/internal/core/llm"
	"chela/internal/core/work"
	"chela/internal/store"
	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
	"chela/internal/tools/cron"
)

func TestRevokingASenderStopsTheirJobsAlone(t *testing.T) {
	withScheduler(t, "", says("done"), func(w *testEnv) {
		for _, id := range []string{"8", "9"} {
			w.Must(w.DB.AddPairing(w.Context(), store.Pairing{Channel: "telegram", Account: "default", Sender: id, ChatID: id}))
			_, err := w.App.Jobs.AddAs(w.Context(), id, cron.Fields{"schedule": cron.Fields{"everyMs": 60000}, "payload": cron.Fields{"message": "for " + id}},
				&cron.Creator{From: work.Sender{Channel: "telegram", ID: id}})
			w.Must(err)
		}
		w.after(90*time.Second, 2)
		_, err := w.App.Pairings.Revoke(w.Context(), api.PairingQuery{Channel: "telegram", Who: "9"})
		w.Must(err)
		if w.after(time.Minute, 3); !strings.HasSuffix(w.asked[2], "for 8") {
			w.Error(w.asked)
		}
	})
}

func TestAJobStopsWhileItsMakerIsNotAllowed(t *testing.T) {
	withScheduler(t, "", says("done"), func(w *testEnv) {
		allow := func(owners, others string) {
			w.App.Reconfigure(w.Config(`commands: {ownerAllowFrom: [` + owners + `]}, channels: {telegram: {botToken: "1:not-a-real-token", allowFrom: [` + others + `]}}`))
		}
		for id, key := range map[string]string{"7": "agent:main:main", "8": "agent:main:telegram:direct:8", "9": "agent:main:telegram:group:-1"} {
			_, err := w.App.Jobs.AddAs(w.Context(), id, cron.Fields{"sessionKey": key, "schedule": cron.Fields{"everyMs": 60000}, "payload": cron.Fields{"message": "for " + id}},
				&cron.Creator{From: work.Sender{Channel: "telegram", ID: id, Owner: id == "7"}})
			w.Must(err)
		}
		allow("7", "8, 9")
		w.after(90*time.Second, 3)
		allow("1", "7")
		w.after(time.Minute, 3)
		if job, err := w.App.Jobs.Get(w.Context(), cron.Query{ID: "8"}); !strings.Contains(job.State.LastError, "no longer") {
			w.Error(job.State, err)
		}
		allow("1", "9")
		w.after(time.Minute, 4)
	})
}

func TestAJobWalksTheFallbacks(t *testing.T) {
	calls := 0
	withScheduler(t, `agents: {defaults: {model: {fallbacks: ["claude/b"]}}}`, func(llm.Message) (llm.Message, error) {
		if calls++; calls == 1 {
			return llm.Message{}, &llm.Error{Kind: llm.Auth, Message: "no such key"}
		}
		return apptest.Text("tea time"), nil
	}, func(w *testEnv) {
		q := w.add(`{"schedule": {"at": "1s"}, "payload": {"message": "tea"}}`)
		w.after(10*time.Second, 2)
		history, err := w.App.Jobs.Runs(w.Context(), q)
		if w.Must(err); history.Total != 1 || history.Entries[0].Provider != "claude" || w.outbox(1)[0].Message.Text != "tea time" {
			w.Errorf("%+v", history)
		}
	})
}

func TestTheUnattendedCeilingStopsJobsButNotChat(t *testing.T) {
	withScheduler(t, `spending: {unattendedPerDay: {tokens: 100}}`, func(llm.Message) (llm.Message, error) {
		reply := apptest.Text("NO_REPLY")
		reply.Usage = llm.Usage{Input: 100, Total: 100}
		return reply, nil
	}, func(w *testEnv) {
		w.add(`{"schedule": {"everyMs": 60000}, "payload": {"message": "look"}}`)
		w.after(210*time.Second, 1)
		check.Contains(w, w.outbox(1)[0].Message.Text, "spending.unattendedPerDay")
		w.Say("hello")
		w.after(0, 2)
	})
}

func TestAHeartbeatOfZeroIsOff(t *testing.T) {
	withScheduler(t, `agents: {defaults: {heartbeat: {every: "0m"}}}`, says("It is freezing."), func(w *testEnv) {
		w.Write("HEARTBEAT.md", "- the greenhouse")
		w.after(35*time.Minute, 0)
	})
}

func TestAJobPlannedByAClockThatWasAYearAheadIsPlannedAgain(t *testing.T) {
	withScheduler(t, "", says("done"), func(w *testEnv) {
		w.add(`{"schedule": {"expr": "5 0 * * *"}, "payload": {"message": "look"}}`)
		w.stop()
		// The fake clock cannot go back, so what was stored goes forward.
		db, err := sql.Open("sqlite", w.DB.Path())
		w.Must(err)
		_, err = db.ExecContext(w.Context(), `UPDATE jobs SET due_at = due_at + ?1, planned_at = planned_at + ?1,
			body = json_set(CAST(body AS TEXT), '$.state.nextRunAtMs', due_at + ?1)`, (366 * 24 * time.Hour).Milliseconds())
		w.Must(err)
		w.Must(db.Close())
		w.run()
		w.after(4*time.Minute, 0)
		w.after(2*time.Minute, 1)
	})
}
