//go:build unix

package schedule

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"chela/internal/core/work"
	"chela/internal/store"
	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
	"chela/internal/tools/cron"
)

// gated is a chela whose jobs and heartbeats a test runs one by one. It has a real clock, because gates are real processes.
type gated struct{ testEnv }

func newGated(t *testing.T, config string) *gated {
	t.Parallel()
	return &gated{testEnv{Rig: apptest.New(t, apptest.Setup{Config: telegram + `cron: {retry: {maxAttempts: 0}},` + config})}}
}

func (g *gated) scheduler() *scheduler {
	return &scheduler{app: g.App.Services, db: g.DB, log: slog.New(slog.DiscardHandler)}
}

func (g *gated) addJob(gate string, by *cron.Creator) error {
	var fields cron.Fields
	g.Must(json.Unmarshal([]byte(`{"schedule": {"expr": "5 0 1 7 *"}, "payload": {"message": "tell"}, "gate": `+gate+`}`), &fields))
	_, err := g.App.Jobs.AddAs(g.Context(), "job", fields, by)
	return err
}

// runJob runs the job once, and checks its status and how many requests the model has had in all.
func (g *gated) runJob(status string, requests int) cron.Run {
	g.Helper()
	q := cron.Query{ID: "job"}
	_, err := g.App.Jobs.RunNow(g.Context(), q)
	g.Must(err)
	g.Must(g.scheduler().runJob(g.Context(), q.ID))
	history, err := g.App.Jobs.Runs(g.Context(), q)
	if g.Must(err); history.Entries[0].Status != status || len(g.Model.Requests()) != requests {
		g.Fatalf("%d requests and %+v, want %d and %s", len(g.Model.Requests()), history.Entries[0], requests, status)
	}
	return history.Entries[0]
}

func (g *gated) lastAsked() string { return g.Model.Requests()[len(g.Model.Requests())-1].Fresh() }

func TestAGateOpensOnceForEachChange(t *testing.T) {
	g := newGated(t, "")
	g.Must(g.addJob(`{"command": "cat state"}`, nil))
	g.Write("state", "first")
	g.runJob("ok", 1)
	g.Restart()
	g.runJob("skipped", 1)
	g.Write("state", "second")
	g.runJob("ok", 2)
	if asked := g.lastAsked(); !strings.Contains(asked, ">>>\nfirst\n<<<END UNTRUSTED") || !strings.Contains(asked, ">>>\nsecond\n<<<END UNTRUSTED") {
		t.Error(asked)
	}

	long := strings.Repeat("a line of a long listing\n", 10_000)
	g.Write("state", long+"one"+long)
	g.runJob("ok", 3)
	g.runJob("skipped", 3)
	g.Write("state", long+"two"+long)
	g.runJob("ok", 4)
	if page, _ := g.App.Sessions.List(t.Context(), store.SessionFilter{}); page.Total != 4 {
		t.Errorf("%d sessions are left of four runs", page.Total)
	}
}

func TestWhatAGateFoundOutlivesAFailedRunAndACrash(t *testing.T) {
	g := newGated(t, "")
	g.Must(g.addJob(`{"command": "cat mail && rm mail", "when": "success"}`, nil))
	g.runJob("skipped", 0)
	g.Write("mail", "a letter")
	g.Model.Script(func(fakemodel.Request) fakemodel.Reply { return fakemodel.Reply{Status: 400, Error: "out of order"} })
	g.runJob("error", 1)
	g.Model.Script(func(fakemodel.Request) fakemodel.Reply { return fakemodel.Reply{Text: "You have mail."} })
	if g.runJob("ok", 2); !strings.Contains(g.lastAsked(), "a letter") {
		t.Error(g.lastAsked())
	}

	// The process ends after the command has run, and before the job knows of it.
	g.Write("mail", "a parcel")
	_, err := g.App.Jobs.RunNow(t.Context(), cron.Query{ID: "job"})
	g.Must(err)
	job, err := g.App.Jobs.Begin(t.Context(), "job")
	g.Must(err)
	in, _, _, err := g.scheduler().inputOf(t.Context(), job)
	g.Must(err)
	g.Wait(g.Send(gateInput(job.Gate, in)))
	g.Restart()
	if g.runJob("ok", 3); !strings.Contains(g.lastAsked(), "a parcel") {
		t.Error(g.lastAsked())
	}
	g.runJob("skipped", 3)
}

func TestAFailingGateIsReportedOnce(t *testing.T) {
	for want, c := range map[string][2]string{
		"exit code 3": {`{"command": "echo broken; exit 3", "when": "success"}`},
		"exit code 1": {`{"command": "false"}`},
		"killed":      {`{"command": "sleep 60", "timeoutSeconds": 1}`},
		"turned off":  {`{"command": "true"}`, `tools: {exec: {security: "deny"}}`},
	} {
		t.Run(want, func(t *testing.T) {
			g := newGated(t, c[1])
			g.Must(g.addJob(c[0], nil))
			g.runJob("error", 0)
			g.runJob("error", 0)
			if text := g.outbox(1)[0].Message.Text; !strings.Contains(text, "its gate failed") || !strings.Contains(text, want) {
				t.Error(text)
			}
		})
	}
}

func TestAGateHasItsCreatorsRightsAndMark(t *testing.T) {
	g := newGated(t, "")
	by := &cron.Creator{From: work.LocalOwner("cli"), Tools: []string{"read"}, Untrusted: work.FromWebhook}
	for _, gate := range []string{`{"command": "true"}`, `{"command": "true", "when": "never"}`, `{"command": "true", "timeoutSeconds": -1}`, `"true"`} {
		if g.addJob(gate, by) == nil {
			t.Fatalf("%s was accepted", gate)
		}
		by.Tools = []string{"exec"}
	}
	g.Must(g.addJob(`{"command": "echo ran >> log; exit 1", "when": "success"}`, by))
	check.Equal(t, g.runJob("skipped", 0).Untrusted, work.FromWebhook)
	_, err := g.App.Jobs.UpdateAs(t.Context(), "job", cron.Fields{"name": "other"}, &cron.Creator{From: by.From, Tools: []string{"read"}})
	g.Must(err)
	g.runJob("error", 0)
	check.Equal(t, g.Read("log"), "ran\n")
}

func TestAHeartbeatWaitsForItsGate(t *testing.T) {
	g := newGated(t, `agents: {defaults: {heartbeat: {gate: {command: "cat state"}}}}`)
	g.Model.Script(func(fakemodel.Request) fakemodel.Reply { return fakemodel.Reply{Text: "HEARTBEAT_OK"} })
	g.Write("HEARTBEAT.md", "- the greenhouse")
	agent, err := g.App.Config().Agent("")
	g.Must(err)
	var requests []int
	for _, state := range []string{"", "", "warm", "warm", "cold"} {
		if state != "" {
			g.Write("state", state)
		}
		g.Must(g.scheduler().runHeartbeat(t.Context(), g.App.Config(), agent))
		requests = append(requests, len(g.Model.Requests()))
	}
	check.Equal(t, fmt.Sprint(requests), "[0 0 1 1 2]")
	page, _ := g.App.Sessions.List(t.Context(), store.SessionFilter{})
	if text := g.outbox(1)[0].Message.Text; !strings.Contains(text, "its gate failed") || !strings.Contains(g.lastAsked(), "cold") || page.Total != 0 {
		t.Errorf("%q, %q, %d sessions", text, g.lastAsked(), page.Total)
	}
}
