package cli

import (
	"archive/zip"
	"database/sql"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"

	"chela/internal/chat/telegram/telegramtest"
	"chela/internal/config"
	"chela/internal/core/work"
	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
)

// The files in releasedData were written by chela at commit 41862a6 against local fakes, for a user
// whose home was /home/ada, and must never be made again by a later version. state.zip is the state
// folder as kill -9 left it, without logs, locks and caches. backup.zip was made before the gateway started.
const releasedData = "testdata/release-0.1.0"

// releasedHome is a home folder for that data.
type releasedHome struct {
	*testing.T
	env   config.Env
	state string
}

func newReleasedHome(t *testing.T, modelURL string) releasedHome {
	home := t.TempDir()
	return releasedHome{t, config.Env{"HOME": home, "PATH": os.Getenv("PATH"), "MODEL_URL": modelURL, "TELEGRAM_URL": "http://telegram.invalid"}, filepath.Join(home, ".chela")}
}

func (r releasedHome) unpack() releasedHome {
	archive, err := zip.OpenReader(filepath.Join(releasedData, "state.zip"))
	check.Must(r, err)
	check.Must(r, os.CopyFS(r.state, archive), archive.Close())
	return r
}

func (r releasedHome) run(line string) string {
	r.Helper()
	return exits(r.T, 0, r.env, strings.Fields(line)...)
}

// shows checks the values at some paths of a command's JSON.
func (r releasedHome) shows(line string, pathsAndValues ...string) {
	r.Helper()
	out := r.run(line + " --json")
	for i := 0; i < len(pathsAndValues); i += 2 {
		path, want := pathsAndValues[i], pathsAndValues[i+1]
		check.Equal(r, gjson.Get(out, path).String(), want, line, path)
	}
}

// showsWhatTheBackupHolds checks what is in both the state folder and the backup.
func (r releasedHome) showsWhatTheBackupHolds() {
	r.Helper()
	check.Contains(r.T, r.run("config get agents.defaults.userTimezone"), "Europe/Berlin")
	check.Contains(r.T, r.run("sessions show trip"), "Hello, I am Ada. Grüße! 你好", "You fly on Friday.", "Summary: Ada flies to Lisbon on Friday.",
		"[image/png]", "read report.txt", "the quarterly report", "A red dot, and a report.")
	r.shows("sessions list", `sessions.#(sessionId=="trip").compactionCount`, "1")
	r.shows("cron show morning", "schedule.expr", "0 7 * * 1-5", "payload.message", "Sum up my notes", "enabled", "true")
	r.shows("cron show passport", "state.nextRunAtMs", "4073522400000", "delivery.to", "501")
	r.shows("memory search passport --corpus memory", "results.0.path", "MEMORY.md")
	r.shows("memory search flight --corpus sessions", "results.0.path", "agent:main:explicit:trip@trip")
	r.shows("skills info packing", "description", "Make a packing list.", "eligible", "true")
	check.Contains(r.T, r.run("approvals allowlist list"), "/usr/bin/git")
}

func (r releasedHome) continuesTheConversation(model *fakemodel.Server) {
	r.Helper()
	model.Play(fakemodel.Reply{Text: "To Lisbon."})
	check.Contains(r.T, r.run("agent --session-id trip -m Where?"), "To Lisbon.")
	request := model.Requests()[0]
	check.Contains(r.T, string(request.Body), "Ada flies to Lisbon on Friday", "data:image/png;base64,iVBOR", "the quarterly report", "A red dot, and a report.")
	if request.Key != "sk-test-not-a-real-key" || request.Model != "big" || strings.Contains(request.Said(), "Hello, I am Ada") {
		r.Errorf("the key %q asked %s with %q", request.Key, request.Model, request.Said())
	}
}

func TestAReleasedStateFolderShowsAllItHeld(t *testing.T) {
	// The runtime makes its channels for signals at their first use, which must not be inside the bubble.
	_, stop := signal.NotifyContext(t.Context(), os.Interrupt)
	stop()
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(time.Date(2026, 12, 31, 12, 15, 0, 0, time.UTC))) // just after it was written, so nothing has expired
		r := newReleasedHome(t, "http://model.invalid").unpack()
		r.shows("status", "sessions", "4", "work.parked", "1", "work.waiting", "1", "agents.0.model", "big")
		r.showsWhatTheBackupHolds()
		r.shows("sessions list", "sessions.#.title", `["push it","Sum up my notes","I am the guest","Hello, I am Ada. Grüße! 你好"]`)
		r.shows("usage", "total.calls", "9", "total.input", "26759", "total.output", "99", "byModel.0.name", "work/big", "bySession.0.calls", "6")
		if cost := gjson.Get(r.run("usage --json"), "total.cost").Float(); fmt.Sprintf("%.6f", cost) != "0.054508" {
			t.Errorf("the cost is %v", cost)
		}
		r.shows("approvals list", "#", "1", "0.id", "r2txocbd", "0.command", "echo pushed", "0.always.0.elevated", "true")
		r.shows("pairing list", "requests.#.code", `["RMDWW8G4"]`, "approved.#.id", `["601"]`, "approved.0.owner", "false")
		r.shows("message list", "#", "1", "0.state", "pending", "0.message.text", "Here is the report", "0.message.files.#", "1", "0.sentParts", "1")
		r.shows("cron show morning", "state.nextRunAtMs", "1798783200000", "state.lastDeliveryStatus", "delivered")
		r.shows("cron runs", "entries.#.summary", `["Nothing new in the notes."]`)
		r.shows("salvage", "healthy", "true")
	})
}

func TestAReleasedConversationGoesOn(t *testing.T) {
	model := fakemodel.New(t)
	newReleasedHome(t, model.URL).unpack().continuesTheConversation(model)
}

func TestAReleasedBackupIsRestoredOnAnotherMachine(t *testing.T) {
	model := fakemodel.New(t)
	r := newReleasedHome(t, model.URL)
	archive, err := filepath.Abs(filepath.Join(releasedData, "backup.zip"))
	check.Must(r, err)
	check.Contains(t, exits(t, 0, r.env, "restore", archive), "1 session of 9 entries")
	r.showsWhatTheBackupHolds()
	r.continuesTheConversation(model)
}

func TestAGatewayFinishesTheWorkThatAReleasedOneLeft(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the stored paths are those of Linux")
	}
	model, telegram := fakemodel.New(t), telegramtest.New(t, 123456789, 2000)
	r := newReleasedHome(t, model.URL).unpack()
	r.env["TELEGRAM_URL"], r.env["BOT_TOKEN"] = telegram.URL, telegram.Account().Credentials["botToken"]
	// Move what waits to this folder and to the present, and keep the job from being caught up.
	db, err := sql.Open("sqlite", filepath.Join(r.state, "chela.db"))
	check.Must(r, err)
	_, err = db.ExecContext(t.Context(), `UPDATE outbox SET body = replace(body, '/home/ada', ?1), parts = replace(parts, '/home/ada', ?1), created_at = ?2, next_at = 0;
		UPDATE calls SET question = replace(question, '2026-12-31T12:40', '2099-12-31T12:40');
		DELETE FROM jobs`, r.env["HOME"], time.Now().UnixMilli())
	check.Must(r, err, db.Close())

	model.Play(fakemodel.Reply{Text: "It is pushed."}, fakemodel.Reply{Text: "Here is a joke."})
	inBackground(t, r.env, "gateway", "run", "--port", "0").await(t, "gateway ready")
	await := func(chat, want string) {
		t.Helper()
		screen := func() string { return fmt.Sprintf("%+v", telegram.Screen(work.Route{To: chat})) }
		for end := time.Now().Add(time.Minute); !strings.Contains(screen(), want); time.Sleep(10 * time.Millisecond) {
			if time.Now().After(end) {
				t.Fatalf("the chat %s shows %s, and the outbox: %s", chat, screen(), r.run("message list"))
			}
		}
	}
	await("601", "report.txt")
	// The stored approval is for a command in /home/ada, so the owner is asked again for this folder.
	r.run("approvals approve r2txocbd allow-once")
	await("501", r.state)
	r.run("approvals approve " + gjson.Get(r.run("approvals list --json"), "0.id").String() + " allow-once")
	await("501", "Here is a joke.")
	requests := model.Requests()
	check.Contains(t, strings.Join(requests[0].Results(), ""), "pushed")
	check.Contains(t, requests[len(requests)-1].Said(), "and then tell me a joke")
}
