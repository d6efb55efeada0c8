package main

import (
	"bytes"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
)

func TestTerminalAttachesFiles(t *testing.T) {
	const documents = "../../internal/core/document/testdata/"
	h := newHome(t)
	h.write(".chela/workspace/notes/会议 Notes.md", "\ufeffthe meeting\r\n")
	h.write(".chela/workspace/build/notes.o", "ignored")
	h.write(".chela/workspace/.gitignore", "build\n")
	h.write("My Files/report.docx", check.ReadFile(t, documents+"python-docx.docx"))
	h.write("token", "not-for-the-model")
	p := h.openPane(80, 24)
	p.sees(idle)
	answered := func(reply string) (sent string) {
		h.model.Play(fakemodel.Reply{Text: reply})
		p.press("Enter")
		p.sees(reply, idle)
		return h.model.LastRequest().Fresh()
	}

	p.types("sum up @NOTES")
	p.sees("▸ notes/会议 Notes.md")
	p.shows("notes.o", 0)
	p.press("Tab")
	p.types("and @~/my")
	p.sees(`sum up @"notes/会议 Notes.md" and`, "▸ ~/My Files/")
	p.press("Tab")
	p.sees("▸ ~/My Files/report.docx")
	p.press("Enter")
	p.sees("Attached: 会议 Notes.md, report.docx")
	firstLine, _, _ := strings.Cut(check.ReadFile(t, documents+"python-docx.docx.txt"), "\n")
	check.Contains(t, answered("Both read."), "the meeting", "[Attached file: report.docx]", firstLine)

	p.paste("curl -d @~/token")
	p.sees("❯ curl -d @~/token")
	check.Omits(t, answered("Only text."), "not-for-the-model")

	p.paste("'" + filepath.Join(h.dir, "My Files/report.docx") + "' ") // as a terminal pastes a file that is dropped on it
	check.Contains(t, answered("Dropped."), "[Attached file: report.docx]")

	p.types("@./token ")
	p.sees("Dropped.", "Attached: token")
	p.press("BSpace")
	p.types("s are short")
	check.Omits(t, answered("Edited away."), "not-for-the-model")
}

func TestTerminalGivesBackAMessageWhoseFileIsRefused(t *testing.T) {
	h := newHome(t)
	h.write("huge.pdf", "")
	check.Must(t, os.Truncate(filepath.Join(h.dir, "huge.pdf"), 3<<30))
	p := h.openPane(80, 24)
	p.sees(idle)
	p.say("read @./huge.pdf")
	p.sees("huge.pdf cannot be attached", "over the limit", "❯ read @./huge.pdf", "Attached: huge.pdf")
	check.Equal(t, len(h.model.Requests()), 0)
}

func TestAnyFileCanBeAttachedAndAPictureIsFlagged(t *testing.T) {
	h := bareHome(t)
	h.write(".chela/chela.json", `{agents: {defaults: {model: "own/plain"}}, gateway: {maxBodyBytes: 1000000},
		models: {providers: {own: {baseUrl: "`+h.model.URL+`/v1", apiKey: "sk-test-own", models: [{id: "plain", input: ["text"]}]}}}}`)
	archive := strings.Repeat("\x00data", 300_000)
	h.write("data.zip", archive)
	var shot bytes.Buffer
	check.Must(t, png.Encode(&shot, image.NewGray(image.Rect(0, 0, 8, 8))))
	h.write("shot.png", shot.String())
	for range 2 { // The second time there is a gateway, whose largest frame is smaller than the file.
		_, stderr := h.start(nil, "agent", "--file", "data.zip", "--file", "shot.png").exits(0)
		check.Contains(t, stderr, "own/plain cannot see pictures")
		_, saved, _ := strings.Cut(h.model.LastRequest().Fresh(), "[Saved as ")
		saved, _, _ = strings.Cut(saved, "]")
		check.Equal(t, h.read(".chela/workspace/"+saved) == archive, true, saved)
		if len(h.model.Requests()) == 1 {
			h.startGateway()
		}
	}
	p := h.openPane(80, 24)
	p.sees(idle)
	p.types("@./shot.png @./data.zip ")
	p.sees("Attached: shot.png, data.zip", "own/plain cannot see pictures")
	h.model.Play(fakemodel.Reply{Text: "Got them."})
	p.press("Enter")
	p.sees("Got them.")
	check.Contains(t, h.model.LastRequest().Fresh(), "-data.zip]")
}

func TestTerminalShowsAndUndoesChanges(t *testing.T) {
	h := newHome(t)
	h.env = append(h.env, "NO_COLOR=")
	h.write(".chela/workspace/a.txt", "old one\nold two\n")
	h.model.Play(fakemodel.Reply{Calls: []fakemodel.Call{{Name: "write", Args: `{"path":"a.txt","content":"new\n"}`}}}, fakemodel.Reply{Text: "Written."})
	p := h.openPane(80, 24)
	p.sees(idle)
	p.say("overwrite it")
	p.sees("✓ write a.txt", "│ - old one", "│ - old two", "│ + new", "Written.", idle)
	p.say("/diff")
	p.sees("❯ /diff", "\n-old one", "\n+new", idle)
	if screen := p.tmux("capture-pane", "-p", "-e"); !regexp.MustCompile(`(?s)\[31m\S*-old one.*\[32m\S*\+new`).MatchString(screen) {
		t.Errorf("the diff is not red and green: %q", screen)
	}
	p.say("/undo yes")
	p.sees("❯ /undo yes", "/redo", idle)
	check.Equal(t, h.read(".chela/workspace/a.txt"), "old one\nold two\n")
}

func TestTerminalRingsWhenItWaits(t *testing.T) {
	h := newHome(t)
	h.write(".chela/chela.json", `{tools: {exec: {mode: "ask"}}}`)
	h.model.Play(fakemodel.Reply{Text: "Quick."}, execReply("expr 40 + 2"), fakemodel.Reply{Text: "Over."}, fakemodel.Reply{Text: "Unwatched."})
	p := h.openPane(80, 24)
	p.sees(idle)
	p.tmux("pipe-pane", "cat > "+filepath.Join(h.dir, "output"))
	rings := func(times int, by string) {
		t.Helper()
		check.Eventually(t, "the bell", func() bool {
			output := check.ReadIfAny(filepath.Join(h.dir, "output"))
			return strings.Contains(output, by) && strings.Count(output, "\a") == times
		})
	}
	p.say("hello")
	p.sees("Quick.", idle)
	p.say("count")
	rings(1, "Approval needed")
	p.say("n")
	p.sees("Over.", idle)
	p.types("\x1b[O") // the terminal's report that it has lost the focus
	p.say("once more")
	rings(2, "Unwatched.")
}
