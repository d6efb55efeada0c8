package app_test

import (
	"database/sql"
	"fmt"
	"strings"
	"testing"

	"chela/internal/api"
	"chela/internal/app"
	"chela/internal/core/work"
	"chela/internal/store"
	"chela/internal/testkit/apptest"
)

// backdate runs a statement on the database in which "day" is one in milliseconds.
func backdate(r *apptest.Rig, statement string, args ...any) {
	db, err := sql.Open("sqlite", r.DB.Path())
	r.Must(err)
	defer db.Close()
	_, err = db.Exec(strings.ReplaceAll(statement, "day", "86400000"), args...)
	r.Must(err)
}

// aged has sessions named for the days since their last use. The main one, and one that is archived,
// are the oldest, and d1 was reset ten days ago.
func aged(t *testing.T) *apptest.Rig {
	r := apptest.New(t, apptest.Setup{})
	say := func(name string) {
		in := apptest.Input("hello")
		in.SessionKey = name
		r.Wait(r.Send(in))
	}
	say("d1")
	_, err := r.App.Sessions.Change(t.Context(), api.ChangeRequest{SessionKey: "agent:main:d1", Action: api.Reset})
	r.Must(err)
	backdate(r, `UPDATE transcripts SET created_at = created_at - 10 * day`)
	for name, days := range map[string]int{"main": 99, "archived": 98, "d40": 40, "d20": 20, "d1": 1} {
		say(name)
		backdate(r, `UPDATE sessions SET updated_at = updated_at - ? * day WHERE key = ?`, days, "agent:main:"+name)
	}
	_, err = r.App.Sessions.Change(t.Context(), api.ChangeRequest{SessionKey: "agent:main:archived", Action: api.Archive})
	r.Must(err)
	return r
}

func cleanUp(t *testing.T, r *apptest.Rig, limits string, request api.CleanupRequest) (listed string, sessions int) {
	r.App.Reconfigure(r.Config(`session: {maintenance: {` + limits + `}}`))
	result, err := r.App.Maintenance.CleanUp(t.Context(), request)
	r.Must(err)
	for _, o := range result.Conversations {
		listed += fmt.Sprintf("%s:%s ", work.NameOf(o.Key), o.Limit)
	}
	page, err := r.App.Sessions.List(t.Context(), store.SessionFilter{Archived: true})
	r.Must(err)
	return strings.TrimSpace(listed), page.Total
}

func TestMaintenanceFindsWhatIsPastEachLimit(t *testing.T) {
	t.Parallel()
	r := aged(t)
	for limits, want := range map[string]string{
		``:                                       "",
		`pruneAfter: "30d"`:                      "d40:pruneAfter",
		`pruneAfter: 30`:                         "d40:pruneAfter",
		`pruneAfter: false, maxDiskBytes: false`: "",
		`maxEntries: 4`:                          "",
		`maxEntries: 2, pruneAfter: "30d"`:       "d40:pruneAfter d20:maxEntries",
		`maxEntries: 1, preserveRecent: "25d"`:   "d40:maxEntries",
		`resetArchiveRetention: "9d"`:            "d1:resetArchiveRetention",
		`resetArchiveRetention: "11d"`:           "",
		`maxDiskBytes: "1 GB"`:                   "",
		`maxDiskBytes: "1kb"`:                    "d1:maxDiskBytes",
		`maxDiskBytes: 1, preserveRecent: "11d"`: "",
	} {
		if listed, sessions := cleanUp(t, r, limits, api.CleanupRequest{}); listed != want || sessions != 5 {
			t.Errorf("{%s} listed %q and left %d sessions, want %q and all 5", limits, listed, sessions, want)
		}
	}
}

func TestMaintenanceDeletesOnlyWhenToldTo(t *testing.T) {
	t.Parallel()
	r := aged(t)
	for _, step := range []struct {
		limits   string
		request  api.CleanupRequest
		listed   string
		sessions int
	}{
		{`mode: "enforce"`, api.CleanupRequest{}, "", 5},
		{`mode: "enforce", pruneAfter: "30d"`, api.CleanupRequest{DryRun: true, Enforce: true}, "d40:pruneAfter", 5},
		{`mode: "enforce", pruneAfter: "30d"`, api.CleanupRequest{}, "d40:pruneAfter", 4},
		{`maxEntries: 2, maxDiskBytes: 1`, api.CleanupRequest{Enforce: true}, "d1:maxDiskBytes d20:maxEntries", 3},
		{`maxEntries: 2, maxDiskBytes: 1`, api.CleanupRequest{Enforce: true}, "", 3},
	} {
		if listed, sessions := cleanUp(t, r, step.limits, step.request); listed != step.listed || sessions != step.sessions {
			t.Errorf("%+v: listed %q and left %d sessions", step, listed, sessions)
		}
	}
	if kept := r.Entries("agent:main:d1"); len(kept) != 2 {
		t.Errorf("the conversation after the reset has %d entries, want 2", len(kept))
	}
}

func TestATerminalPrunesOldRunsWithoutAGateway(t *testing.T) {
	t.Parallel()
	r := apptest.New(t, apptest.Setup{App: app.Options{Terminal: true}})
	old, _ := r.Turn(apptest.Input("hello"))
	backdate(r, `UPDATE runs SET started_at = started_at - 40 * day`)
	recent, _ := r.Turn(apptest.Input("again"))
	if outcome, _ := r.App.Turns.Outcome(t.Context(), old.RunID); outcome != nil {
		t.Error("the old run is still known")
	}
	if outcome, _ := r.App.Turns.Outcome(t.Context(), recent.RunID); outcome == nil || len(r.Entries("agent:main:main")) != 4 {
		t.Error("more than the old run was forgotten")
	}
}
