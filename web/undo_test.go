package web_test

import (
	"strings"
	"testing"

	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
	"chela/web/webtest"
)

// writeFiles has the model's next turn write files, which are given as pairs of a path and a text.
func writeFiles(r *webtest.Rig, pairs ...string) {
	var reply fakemodel.Reply
	for i := 0; i < len(pairs); i += 2 {
		reply.Calls = append(reply.Calls, calls("write", map[string]any{"path": pairs[i], "content": pairs[i+1]})...)
	}
	r.Model.Play(reply, fakemodel.Reply{Text: "Written."})
}

func TestATurnsChangesAreShownUndoneAndRedoneInEveryTab(t *testing.T) {
	r := webtest.Start(t, apptest.Setup{})
	r.Write("plan.md", "keep\n-- a/fake\n")
	page := r.Visit("#/chat")
	writeFiles(r, "plan.md", "keep\n++ b/fake\n"+markup, "笔记.txt", "new\n", ".env", "KEY=not-to-be-shown\n")
	say(page, "Change the plan")
	page.Press("Changed 3 files")
	check.Contains(t, page.See(".changes .diff:has-text('Changed plan.md')"), "-- a/fake", "++ b/fake", markup)
	check.Contains(t, page.See(".changes"), "Created 笔记.txt", "Created .env (not shown")
	check.Omits(t, page.See(".changes"), "not-to-be-shown", "Changed fake", "No newline")
	check.Equal(t, page.Count(".changes .diff"), 3)
	page.Look("changes")

	other := page.Tab("#/chat")
	other.Press("Undo")
	other.See("dialog >> text=This will change 3 files")
	page.Press("Undo")
	page.See("dialog li:has-text('Restore plan.md')")
	page.Look("undo")
	check.Equal(t, r.Read("笔记.txt"), "new\n", "before the confirmation")
	page.Press("Undo the changes")
	other.See("dialog >> text=has been undone meanwhile")
	check.Equal(t, r.Read("plan.md")+r.Read("笔记.txt"), "keep\n-- a/fake\n")
	other.Press("Done")
	other.Press("Changed 3 files")
	other.See(".changes:has-text('Undone') >> text=Changed plan.md")
	other.Press("Redo")
	other.Press("Redo the changes")
	page.Gone(".changes >> text=Undone")
	check.Equal(t, r.Read("笔记.txt"), "new\n")

	r.Say("/undo yes")
	page.See(".changes >> text=Undone")
}

func TestAnUndoSaysWhatItLeftAlone(t *testing.T) {
	r := webtest.Start(t, apptest.Setup{})
	writeFiles(r, "first.txt", "1")
	r.Say("First")
	writeFiles(r, "a.txt", "a", "b.txt", "b", "c.txt", "c")
	r.Say("Second")
	page := r.Visit("#/chat")
	page.Press("Changed 1 file")
	page.See("text=undo the later turns first")

	r.Write("a.txt", "mine")
	page.Press("Undo")
	check.Contains(t, page.See("dialog:has-text('Left alone')"), "This will change 2 files", "a.txt: it has changed since")
	r.Write("b.txt", "mine too")
	page.Press("Undo the changes")
	check.Contains(t, page.See("dialog:has-text('Partly undone')"), "Changed 1 file", "Removed c.txt", "b.txt: it has changed since")
	page.Look("undo-partly")
	check.Equal(t, r.Read("a.txt")+r.Read("b.txt")+r.Read("c.txt"), "minemine too")

	page.Reload()
	page.See(".changes:has-text('1 of 3 put back'):has-text('Redo')")
	page.See(".changes:has-text('Changed 1 file') >> role=button[name='Undo']")
	page.Look("undo-state")
}

func TestASubagentsChangesGoWithTheTurnThatStartedIt(t *testing.T) {
	r := webtest.Start(t, apptest.Setup{})
	r.Model.Script(func(req fakemodel.Request) fakemodel.Reply {
		switch fresh := req.Fresh(); {
		case len(req.Results()) > 0:
			return fakemodel.Reply{Text: "Done."}
		case strings.Contains(fresh, "Delegate"):
			return fakemodel.Reply{Calls: calls("sessions_spawn", map[string]any{"task": "Write the note"})}
		}
		return fakemodel.Reply{Calls: calls("write", map[string]any{"path": "note.txt", "content": "text"})}
	})
	page := r.Visit("#/chat")
	say(page, "Delegate")
	page.Press("Changed 1 file")
	page.See(".changes >> text=Created note.txt")
}
