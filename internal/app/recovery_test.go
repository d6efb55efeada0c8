package app_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"chela/internal/app"
	"chela/internal/core/approval"
	"chela/internal/core/llm"
	"chela/internal/core/tool"
	"chela/internal/core/transcript"
	"chela/internal/store"
	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
)

// leaveRun has another holder of the store begin the run "old" with calls (pairs of a tool and its
// arguments, with the ids c0, c1, ...), take it further, and die.
func leaveRun(r *apptest.Rig, calls [][2]string, further func(*store.Store, *store.Run)) {
	r.Helper()
	db, err := store.Open(r.Context(), r.State, store.Options{})
	r.Must(err)
	defer db.Close()
	in := apptest.Input("the old request")
	in.ID = "old"
	_, err = db.Accept(r.Context(), in, store.QueueLimits{MaxWaiting: 1})
	r.Must(err)
	run, _, err := db.Claim(r.Context(), apptest.Main, store.ClaimOptions{UpTo: func() int64 { return math.MaxInt64 }})
	r.Must(err)
	step := llm.Message{Role: llm.Assistant}
	for i, call := range calls {
		step.Content = append(step.Content, llm.Block{Type: llm.ToolCallBlock, ID: fmt.Sprint("c", i), Name: call[0], Arguments: json.RawMessage(call[1])})
	}
	_, err = run.Append(r.Context(), transcript.Of(step))
	r.Must(err)
	further(db, run)
}

func echo(word string) [2]string {
	return [2]string{"exec", `{"command":"echo ` + word + ` >> marks"}`}
}

func TestAfterACrashOnlyRequestedAndSafeCallsRun(t *testing.T) {
	r := start(t, "")
	r.Write("a.txt", "read again")
	leaveRun(r, [][2]string{echo("finished"), echo("started"), {"read", `{"path":"a.txt"}`}, echo("requested")}, func(_ *store.Store, run *store.Run) {
		r.Must(run.Start(t.Context(), "c0", "c1", "c2"))
		_, err := run.Append(t.Context(), transcript.Of(transcript.Failure("c0", "exec", "kept result")))
		r.Must(err)
	})
	r.Restart()
	o := r.Wait("old")
	replied(t, o, "pong")
	check.Contains(t, o.Notices, "cut off")
	check.Equal(t, r.Read("marks"), "requested\n", "marks")
	for i, want := range []string{"kept result", "outcome is unknown", "read again"} {
		check.Contains(t, r.Model.LastRequest().Results()[i], want)
	}
}

func TestNextMessageAfterACrashFindsTheCallInterrupted(t *testing.T) {
	overBothAPIs(t, func(r *apptest.Rig) {
		leaveRun(r, [][2]string{echo("started")}, func(_ *store.Store, run *store.Run) { r.Must(run.Start(r.Context(), "c0")) })
		replied(r, r.Say("are you there?"), "pong")
		messages := r.Model.LastRequest().Messages
		check.Contains(r, messages[2].Text, "interrupted")
		check.Contains(r, messages[3].Text, "are you there?")
		check.Equal(r, r.Read("marks"), "", "marks")
	})
}

func TestAnsweredCallRunsAfterARestart(t *testing.T) {
	r := start(t, "")
	leaveRun(r, [][2]string{echo("approved")}, func(db *store.Store, run *store.Run) {
		r.Must(run.Start(t.Context(), "c0"))
		r.Must(run.Park(t.Context(), "c0", &tool.Wait{Kind: tool.ForInput, Deadline: time.Now().Add(time.Hour), InputID: "old"}))
		check.Contains(t, r.Say("/status").Reply, "waiting for an answer")
		parked, err := db.Parked(t.Context(), apptest.Main)
		r.Must(err)
		r.Must(db.Resolve(t.Context(), parked.Wait, map[string]tool.Answer{"c0": {Decision: approval.AllowOnce}}, nil))
	})
	r.Restart()
	replied(t, r.Wait("old"), "pong")
	check.Equal(t, r.Read("marks"), "approved\n", "marks")
}

// A copy of the database that is made at a commit is what a kill at that moment would leave.
func TestCrashAtEveryCommitLosesAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	type remains struct {
		files map[string][]byte
		marks string
	}
	var (
		r       *apptest.Rig
		crashes []remains
	)
	script := func(req fakemodel.Request) reply {
		if len(req.Results()) == 0 {
			return mark()
		}
		return reply{Text: "done"}
	}
	r = apptest.New(t, apptest.Setup{App: app.Options{Store: store.Options{AroundCommit: func() {
		if r == nil {
			return
		}
		left := remains{files: map[string][]byte{}, marks: r.Read("marks")}
		for _, name := range []string{store.FileName, store.FileName + "-wal"} {
			left.files[name], _ = os.ReadFile(filepath.Join(r.State, name)) // an empty one fails the test below
		}
		crashes = append(crashes, left)
	}}}})
	r.Model.Script(script)
	in := apptest.Input("go")
	in.ID = "one"
	r.Wait(r.Send(in))
	r.App.Drain(t.Context())

	after := apptest.New(t, apptest.Setup{})
	after.Model.Script(script)
	for i, left := range crashes[1:] { // the first is from before the input was accepted
		after.Must(after.App.Close())
		if err := os.Remove(filepath.Join(after.State, store.FileName+"-shm")); !errors.Is(err, fs.ErrNotExist) {
			after.Must(err)
		}
		for name, content := range left.files {
			after.Must(os.WriteFile(filepath.Join(after.State, name), content, 0o600))
		}
		after.Write("marks", left.marks)
		after.App, after.DB = after.Open()
		_, err := after.App.Recover(t.Context())
		after.Must(err)
		replied(t, after.Wait("one"), "done")
		entries, ran := after.Entries(apptest.Main), strings.Count(after.Read("marks"), "ran")
		if len(entries) != 4 || ran > 1 || ran == 0 && entries[2].Message.Text() != transcript.Interrupted {
			t.Errorf("crash %d: %d entries, and the command ran %d times", i, len(entries), ran)
		}
	}
	if len(crashes) < 12 {
		t.Errorf("only %d moments were tried", len(crashes))
	}
}
