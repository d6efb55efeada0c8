package schedule

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"chela/internal/app"
	"chela/internal/core/llm"
	"chela/internal/core/work"
	"chela/internal/testkit/apptest"
	"chela/internal/testkit/bill"
	"chela/internal/testkit/check"
)

func TestAJobForTheMainSessionLeavesItsHistoryOutAndIsAddedToIt(t *testing.T) {
	withScheduler(t, "", func(last llm.Message) (llm.Message, error) {
		if strings.HasSuffix(last.Text(), "remind me") {
			return apptest.Text("Tea time."), nil
		}
		return apptest.Text("noted"), nil
	}, func(w *testEnv) {
		for i := range 5 {
			w.Say(fmt.Sprint("message-", i))
		}
		session, err := w.App.Sessions.Get(w.Context(), apptest.Main)
		w.Must(err)
		w.Must(w.DB.Mark(w.Context(), session.ID, work.FromWebhook))
		q := w.add(`{"schedule": {"at": "1m"}, "payload": {"text": "remind me"}}`)
		w.after(2*time.Minute, 6)
		if w.messages != 1 || strings.Contains(w.asked[5], "message-1") || !strings.Contains(w.asked[5], "message-4") {
			w.Errorf("the job was sent %d messages: %s", w.messages, w.asked[5])
		}
		history, err := w.App.Jobs.Runs(w.Context(), q)
		w.Must(err)
		check.Equal(w, history.Entries[0].Untrusted, work.FromWebhook)
		check.Equal(w, w.outbox(1)[0].Message.Text, "Tea time.")
		if after, _ := w.App.Sessions.Get(w.Context(), apptest.Main); after.ContextTokens != session.ContextTokens || after.Prefix != session.Prefix {
			w.Errorf("the session was %+v, and is %+v", session, after)
		}

		w.Say("thanks")
		before, next := w.requests[4], w.requests[6]
		same := func(a, b llm.Message) bool { return a.Text() == b.Text() }
		if next.System != before.System || len(next.Messages) != 13 || !slices.EqualFunc(next.Messages[:9], before.Messages, same) || next.Messages[11].Text() != "Tea time." {
			w.Errorf("the next turn was sent %+v", next.Messages)
		}
	})
}

func TestRoutineWorkListsFewToolsAndReachesTheRest(t *testing.T) {
	withScheduler(t, "", func(last llm.Message) (llm.Message, error) {
		if last.Role == llm.User {
			return apptest.Call("tool_call", `{"id": "glob", "args": {"pattern": "*.txt"}}`), nil
		}
		return apptest.Text("done"), nil
	}, func(w *testEnv) {
		w.Write("found.txt", "x")
		w.Write("USER.md", "Ada lives in Leeds.")
		w.Write("HEARTBEAT.md", "- the greenhouse")
		w.add(`{"schedule": {"at": "1s"}, "payload": {"message": "look with sessions_list"}}`)
		w.after(time.Minute, 2)
		req := w.requests[0]
		for name, want := range map[string]bool{"exec": true, "read": true, "web_fetch": true, "memory_search": true, "sessions_list": true, "glob": false, "cron": false} {
			if slices.ContainsFunc(req.Tools, func(t llm.ToolSpec) bool { return t.Name == name }) != want {
				w.Errorf("%s should be listed: %v", name, want)
			}
		}
		if !strings.Contains(w.asked[1], "found.txt") || !strings.Contains(req.System, "Leeds") || strings.Contains(req.System, "greenhouse") {
			w.Errorf("%q, with the prompt %s", w.asked[1], req.System)
		}
	})
}

func TestRoutineWorkPaysOnlyForACacheThatIsRead(t *testing.T) {
	for _, c := range []struct {
		every          time.Duration
		task, settings string
		want           string // the retention of each request of two runs
	}{
		{30 * time.Minute, "think", "", `["prompt" "prompt"]`},
		{30 * time.Minute, "look", "", `["prompt" "mixed" "prompt" "mixed"]`},
		{time.Hour, "think", "", `["none" "none"]`},
		{time.Hour, "look", "", `["none" "" "" ""]`},
		{time.Hour, "think", `params: {cacheRetention: "long"}`, `["long" "long"]`},
	} {
		synctest.Test(t, func(t *testing.T) {
			var asked []llm.CacheRetention
			keys := map[string]bool{}
			config := fmt.Sprintf(`%s, agents: {defaults: {model: {primary: %q}, %s}}`, bill.Config, bill.Model, c.settings)
			w := &testEnv{Rig: apptest.New(t, apptest.Setup{Config: config, App: app.Options{Provider: apptest.Provider(
				func(_ context.Context, req llm.Request) (llm.Message, error) {
					asked, keys[req.CacheKey] = append(asked, req.Cache), true
					if c.task == "look" && len(req.Messages) == 1 {
						return apptest.Call("read", `{"path": "x"}`), nil
					}
					return apptest.Text("NO_REPLY"), nil
				})}})}
			w.add(fmt.Sprintf(`{"schedule": {"everyMs": %d}, "payload": {"message": %q}}`, c.every.Milliseconds(), c.task))
			w.run()
			time.Sleep(2*c.every + time.Minute)
			if w.stop(); fmt.Sprintf("%q", asked) != c.want || len(keys) != 1 {
				t.Errorf("%+v: %q, with %d cache keys", c, asked, len(keys))
			}
		})
	}
}
