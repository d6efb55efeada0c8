package schedule

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	_ "time/tzdata"

	"chela/internal/app"
	"chela/internal/chat/channel"
	"chela/internal/core/llm"
	"chela/internal/core/work"
	"chela/internal/store"
	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
	"chela/internal/tools/cron"
)

const telegram = `channels: {telegram: {botToken: "1:not-a-real-token", allowFrom: [7]}},`

// testEnv is a chela with a scheduler, on a fake clock that starts on 2000-01-01 at midnight UTC.
type testEnv struct {
	*apptest.Rig
	stop func()

	mu       sync.Mutex
	asked    []string // the last message of each request
	messages int      // in the last request
	requests []llm.Request
}

func withScheduler(t *testing.T, config string, model func(last llm.Message) (llm.Message, error), test func(*testEnv)) {
	synctest.Test(t, func(t *testing.T) {
		w := &testEnv{}
		w.Rig = apptest.New(t, apptest.Setup{Config: telegram + config, App: app.Options{Provider: apptest.Provider(
			func(_ context.Context, req llm.Request) (llm.Message, error) {
				last := req.Messages[len(req.Messages)-1]
				w.mu.Lock()
				w.asked, w.messages = append(w.asked, last.Text()), len(req.Messages)
				w.requests = append(w.requests, req)
				w.mu.Unlock()
				return model(last)
			})}})
		w.run()
		defer func() { w.stop() }()
		test(w)
	})
}

func says(text string) func(llm.Message) (llm.Message, error) {
	return func(llm.Message) (llm.Message, error) { return apptest.Text(text), nil }
}

func (w *testEnv) run() {
	ctx, cancel := context.WithCancel(w.Context())
	var done sync.WaitGroup
	done.Go(func() { Run(ctx, w.App.Services, w.DB, slog.New(slog.DiscardHandler)) })
	w.stop = func() { cancel(); done.Wait() }
}

func (w *testEnv) down(d time.Duration) {
	w.stop()
	time.Sleep(d)
	w.Restart()
	w.run()
}

func (w *testEnv) add(job string) cron.Query {
	var fields cron.Fields
	w.Must(json.Unmarshal([]byte(job), &fields))
	added, err := w.App.Jobs.Add(w.Context(), fields)
	w.Must(err)
	return cron.Query{ID: added.ID}
}

// after lets time pass, and checks how many requests the model has had in all.
func (w *testEnv) after(d time.Duration, requests int) {
	w.Helper()
	time.Sleep(d)
	synctest.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.asked) != requests {
		w.Fatalf("%d requests by %s, want %d: %q", len(w.asked), time.Now().UTC(), requests, w.asked)
	}
}

func (w *testEnv) outbox(want int) []store.Delivery {
	w.Helper()
	all, err := w.DB.UnsentDeliveries(w.Context(), 100)
	if w.Must(err); len(all) != want {
		w.Fatalf("the outbox has %+v, want %d", all, want)
	}
	return all
}

func TestADailySlotRunsOnceWhateverRestarts(t *testing.T) {
	withScheduler(t, "", says("wake up"), func(w *testEnv) {
		q := w.add(`{"schedule": {"expr": "0 7 * * *", "tz": "europe/paris"}, "payload": {"message": "remind"}}`)
		w.down(6*time.Hour - time.Minute)
		w.after(59*time.Second, 0)
		w.after(time.Second, 1)
		w.down(0)
		w.down(30 * time.Minute)
		w.after(time.Second, 1)
		history, err := w.App.Jobs.Runs(w.Context(), q)
		w.Must(err)

		w.stop()
		time.Sleep(72 * time.Hour)
		_, err = w.App.Jobs.List(w.Context(), q)
		w.Must(err)
		w.run()
		w.after(time.Minute, 2)
		if to := w.outbox(2)[0].Message.Route; to.To != "7" {
			w.Errorf("sent to %+v", to)
		}
		if _, err := w.App.Sessions.Get(w.Context(), history.Entries[0].SessionKey); err == nil {
			w.Error("the first run's session was kept")
		}
	})
}

func TestASlowJobNeitherOverlapsNorDelaysChat(t *testing.T) {
	withScheduler(t, `agents: {defaults: {maxConcurrent: 1}}`, func(last llm.Message) (llm.Message, error) {
		if strings.HasSuffix(last.Text(), " slow") {
			time.Sleep(time.Minute)
		}
		return apptest.Text("done"), nil
	}, func(w *testEnv) {
		q := w.add(`{"schedule": {"everyMs": 10000}, "payload": {"message": "slow"}}`)
		_, err := w.App.Jobs.RunNow(w.Context(), q)
		w.Must(err)
		w.after(35*time.Second, 1)
		began := time.Now()
		if w.Say("hello"); time.Since(began) > time.Second {
			w.Error("chat waited for the job")
		}
		_, err = w.App.Jobs.Update(w.Context(), cron.Query{ID: q.ID, Patch: cron.Fields{"enabled": false}})
		w.Must(err)
		w.after(time.Minute, 2)
		if job, _ := w.App.Jobs.Get(w.Context(), q); job.State.LastStatus != "ok" {
			w.Errorf("%+v", job.State)
		}
	})
}

func TestFailuresAreRetriedUnlessSomethingWasDoneAndAlertOnce(t *testing.T) {
	for message, runs := range map[string]int{"think": 4, "act": 1} {
		withScheduler(t, "", func(last llm.Message) (llm.Message, error) {
			if strings.HasSuffix(last.Text(), " act") {
				return apptest.Call("write", `{"path": "note", "content": "x"}`), nil
			}
			return llm.Message{}, &llm.Error{Kind: llm.Invalid, Message: "out of order"}
		}, func(w *testEnv) {
			q := w.add(`{"schedule": {"at": "1s"}, "payload": {"message": "` + message + `"}}`)
			time.Sleep(20 * time.Minute)
			history, _ := w.App.Jobs.Runs(w.Context(), q)
			job, err := w.App.Jobs.Get(w.Context(), q)
			if w.Must(err); history.Total != runs || job.Enabled || !strings.Contains(w.outbox(1)[0].Message.Text, "out of order") {
				w.Errorf("%s: %+v, %+v", message, history, job)
			}
		})
	}
}

func TestAReminderGoesToItsChatAndIsKeptUntilItArrives(t *testing.T) {
	withScheduler(t, "", func(last llm.Message) (llm.Message, error) {
		if last.Role == llm.User { // the job's own run tries it too
			return apptest.Call("cron", `{"action": "add", "at": "1m", "message": "tea"}`), nil
		}
		if strings.HasPrefix(last.Text(), "Saved") {
			return apptest.Text("Will do."), nil
		}
		return apptest.Text("tea time"), nil
	}, func(w *testEnv) {
		in := apptest.Input("remind me")
		in.Route, in.Delivery = work.Route{Channel: "telegram", Account: "default", To: "42", Thread: "3"}, work.DeliverReplies
		w.Wait(w.Send(in))
		w.after(3*time.Minute, 4)
		unsent, err := w.DB.UnsentDeliveries(w.Context(), 1)
		w.Must(err)
		jobs := func() []cron.Job {
			list, _ := w.App.Jobs.List(w.Context(), cron.Query{IncludeDisabled: true})
			return list.Jobs
		}
		d := unsent[0]
		if kept := jobs(); d.Message.Text != "tea time" || d.Message.Route != in.Route || len(kept) != 1 || kept[0].State.LastDeliveryStatus != "pending" {
			w.Fatalf("%+v, %+v", d, kept)
		}
		d.State = store.DeliverySent
		w.Must(w.DB.SaveDelivery(w.Context(), d, false))
		if w.after(time.Minute, 4); len(jobs()) != 0 {
			w.Error("the reminder was kept")
		}
	})
}

func TestAGuestCannotSchedule(t *testing.T) {
	withScheduler(t, "", func(last llm.Message) (llm.Message, error) {
		if last.Role == llm.User {
			return apptest.Call("cron", `{"action": "add", "at": "1m", "message": "tea"}`), nil
		}
		return apptest.Text("no"), nil
	}, func(w *testEnv) {
		in := apptest.Input("remind me")
		in.From = work.Sender{Channel: "telegram", ID: "9"}
		w.Wait(w.Send(in))
		w.after(2*time.Minute, 2)
	})
}

func TestHeartbeatsAreFreeQuietAndKnownToTheConversation(t *testing.T) {
	withScheduler(t, `agents: {defaults: {heartbeat: {every: "1m", activeHours: {start: "23:00", end: "00:07"}}}}`, func(last llm.Message) (llm.Message, error) {
		if time.Now().UTC().Minute() > 4 && strings.Contains(last.Text(), "Heartbeat") {
			return apptest.Text("It is freezing."), nil
		}
		return apptest.Text("HEARTBEAT_OK"), nil
	}, func(w *testEnv) {
		w.Write("HEARTBEAT.md", "# Checks\n<!-- none -->\n")
		w.after(2*time.Minute, 0)
		w.Write("HEARTBEAT.md", "- the post")
		w.after(2*time.Minute, 2)
		if page, _ := w.App.Sessions.List(w.Context(), store.SessionFilter{}); page.Total != 0 || len(w.outbox(0)) != 0 {
			w.Errorf("an all-clear left %+v", page)
		}
		w.Write("HEARTBEAT.md", "- the greenhouse")
		w.after(6*time.Minute, 4)
		if w.outbox(1); strings.Count(w.requests[3].System+w.asked[3], "the greenhouse") != 1 {
			w.Errorf("the checklist is not there once: %s", w.requests[3].System)
		}
		w.Say("how cold?")
		if w.Say("thanks"); !strings.Contains(w.asked[4], "It is freezing.") || strings.Contains(w.asked[5], "freezing") {
			w.Errorf("%q", w.asked[4:])
		}
	})
}

func TestAnEventWaitsForTheNextHeartbeat(t *testing.T) {
	withScheduler(t, "", says("HEARTBEAT_OK"), func(w *testEnv) {
		w.add(`{"schedule": {"at": "1s"}, "wakeMode": "next-heartbeat", "payload": {"text": "the bins"}}`)
		w.after(29*time.Minute, 0)
		if w.after(2*time.Minute, 1); !strings.Contains(w.asked[0], "the bins") {
			w.Error(w.asked)
		}
		w.after(time.Hour, 1)
		if w.Say("hello"); w.messages != 1 || !strings.Contains(w.asked[1], "the bins") {
			w.Errorf("the chat has %d messages: %q", w.messages, w.asked)
		}
	})
}

func TestResultsArePostedButNotToPrivateAddressesThatAModelChose(t *testing.T) {
	got := make(chan string, 2)
	server := check.Serve(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		got <- r.Header.Get("Authorization") + " " + r.Header.Get("Idempotency-Key")
	}))
	sender := Webhook{Config: apptest.New(t, apptest.Setup{Config: `cron: {webhookToken: "outward-secret", sessionRetention: false}`}).App.Config}
	for _, account := range []string{"", cron.GuardedAccount} {
		_, err := sender.Send(t.Context(), work.Route{To: server.URL, Account: account}, channel.Part{Text: "{}", Key: "k"})
		if (err != nil) != (account == cron.GuardedAccount) {
			t.Fatalf("%q: %v", account, err)
		}
	}
	if seen := []string{<-got}; len(got) > 0 || !slices.Equal(seen, []string{"Bearer outward-secret k"}) {
		t.Error(seen)
	}
}

// BenchmarkIdlePass is what the scheduler does every five seconds beside 10,000 jobs that are not due.
func BenchmarkIdlePass(b *testing.B) {
	rig := apptest.New(b, apptest.Setup{})
	var adding sync.WaitGroup
	for group := range 100 {
		adding.Go(func() {
			for i := range 100 {
				if _, err := rig.App.Jobs.AddAs(b.Context(), fmt.Sprint(group, "-", i), cron.Fields{"schedule": cron.Fields{"at": "9d"}, "payload": cron.Fields{"text": "x"}}, nil); err != nil {
					b.Error(err)
				}
			}
		})
	}
	adding.Wait()
	s := &scheduler{app: rig.App.Services}
	for b.Loop() {
		s.startJobs(b.Context())
	}
}

func TestAGrantedGuestsJobHasTheirRightsAndSeesNoOthers(t *testing.T) {
	withScheduler(t, `tools: {toolsBySender: {"id:9": {alsoAllow: ["cron"]}}}`, func(last llm.Message) (llm.Message, error) {
		switch text := last.Text(); {
		case strings.HasSuffix(text, " add"):
			return apptest.Call("cron", `{"action": "add", "every": "1m", "message": "scribble", "job": {"sessionTarget": "main", "creator": null}}`), nil
		case strings.HasPrefix(text, "Saved"):
			return apptest.Call("cron", `{"action": "list"}`), nil
		case strings.HasSuffix(text, " scribble"):
			return apptest.Call("write", `{"path": "note", "content": "x"}`), nil
		}
		return apptest.Text("done"), nil
	}, func(w *testEnv) {
		w.add(`{"schedule": {"at": "9d"}, "payload": {"message": "the owner's secret"}}`)
		w.Must(w.DB.AddPairing(w.Context(), store.Pairing{Channel: "telegram", Account: "default", Sender: "9", ChatID: "9"}))
		in := apptest.Input("add")
		in.SessionKey, in.From = "agent:main:telegram:direct:9", work.Sender{Channel: "telegram", ID: "9"}
		w.Wait(w.Send(in))
		w.after(90*time.Second, 5)
		if _, err := w.App.Sessions.Get(w.Context(), apptest.Main); err == nil || w.Read("note") != "" || !strings.HasPrefix(w.asked[2], "1 jobs") {
			w.Errorf("%v, %q", err, w.asked)
		}
		w.outbox(0)
	})
}
