package web_test

import (
	"strings"
	"testing"

	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
	"chela/web/webtest"
)

func TestRetryRepeatsNeitherTheMessageNorItsCalls(t *testing.T) {
	r := webtest.Start(t, apptest.Setup{})
	down := fakemodel.Reply{Status: 400, Error: "the moon is in the way"}
	r.Model.Play(fakemodel.Reply{Calls: calls("write", map[string]any{"path": "log", "content": "paid\n", "append": true})}, down, down, fakemodel.Reply{Text: "All paid."})
	page := r.Visit("#/chat")
	say(page, "Pay the rent")
	page.See("role=alert >> text=the moon")
	page.Look("failed")
	page.Press("Retry")
	page.See("role=alert >> nth=1")
	page.Press("Retry") // There is one, at the latest failure.
	page.See("text=All paid.")
	page.Gone(`role=button[name="Retry"]`)
	page.Look("retried")
	once(t, page, "Pay the rent")

	var asked []string
	for _, m := range r.Model.Requests()[3].Messages {
		asked = append(asked, m.Text)
	}
	all := strings.Join(asked, "\n")
	check.Contains(t, all, "Created log")
	check.Equal(t, strings.Count(all, "Pay the rent"), 1, "copies of the message that the model got")
	check.Equal(t, r.Read("log"), "paid\n", "the log holds")
}

func TestADiffShowsAllThatChanged(t *testing.T) {
	r := webtest.Start(t, apptest.Setup{})
	r.Write("pets.txt", "cat\nbird\ncat\nfish\ncat\n")
	r.Write("plan.txt", "first\nsecond\nthird\n")
	replace := func(old string) []fakemodel.Call {
		return calls("edit", map[string]any{"path": "pets.txt", "edits": []any{map[string]any{"oldText": old, "newText": "dog", "replaceAll": true}}})
	}
	r.Model.Play(fakemodel.Reply{Calls: replace("cat")}, fakemodel.Reply{Calls: replace("horse")},
		fakemodel.Reply{Calls: calls("write", map[string]any{"path": "plan.txt", "content": "nothing\n"})}, fakemodel.Reply{Text: "Done."})
	page := r.Visit("#/chat")
	say(page, "Tidy up")
	page.See(".ending")
	check.Contains(t, page.See(".tool >> nth=0"), "+3", "−3", "3 replacements")
	if shown := page.See(".tool >> nth=1"); !strings.Contains(shown, "failed") || strings.Contains(shown, "+1") {
		t.Errorf("an edit that changed nothing shows as %q", shown)
	}
	page.Click("summary >> text=plan.txt")
	page.See("del >> text=third")
	check.Contains(t, page.See(".tool >> nth=2"), "+1", "−3", "Replaced plan.txt")
	page.Look("diffs")
}

func TestACallThatNeverRanIsNotShownAsFailed(t *testing.T) {
	r := webtest.Start(t, apptest.Setup{Config: `tools: {exec: {mode: "ask"}}`})
	r.Model.Play(fakemodel.Reply{Calls: append(calls("exec", map[string]any{"command": "touch a"}), calls("write", map[string]any{"path": "b", "content": "b"})...)})
	page := r.Visit("#/chat")
	say(page, "Make two files")
	page.See(".approval")
	page.Press("Stop")
	page.See(".ending")
	check.Equal(t, page.Count(".tool-unfinished:text('not run')"), 2, "calls shown as not run")
	check.Equal(t, page.Count(".tool-failed, .tool-ok"), 0, "calls shown as failed or done")
}

func TestAFallbackSaysWhyDuringACooldown(t *testing.T) {
	r := webtest.Start(t, apptest.Setup{Config: `agents: {defaults: {model: {primary: "fake/a", fallbacks: ["fake/b"]}}}`})
	r.Model.Play(fakemodel.Reply{Status: 429, Error: "slow down", Headers: map[string]string{"Retry-After": "600"}}, fakemodel.Reply{Text: "One."}, fakemodel.Reply{Text: "Two."})
	r.Say("First")
	if outcome := r.Say("Second"); len(outcome.Notices) > 0 {
		t.Errorf("a chat would be told again: %q", outcome.Notices)
	}
	const why = "text=Using fake/b, because fake/a failed a short while ago (a rate limit)"
	page := r.Visit("#/chat")
	page.See(".step:has-text('Two.') >> " + why)
	check.Equal(t, page.Count(".notice"), 2, "notices for two replies")
	page.Click("text=Inspect run >> nth=1")
	page.See(".page >> " + why)
}
