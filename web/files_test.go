package web_test

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"chela/internal/api"
	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
	"chela/web/webtest"
)

// noise returns a square PNG of about side × side bytes.
func noise(t *testing.T, side int) string {
	picture := image.NewGray(image.Rect(0, 0, side, side))
	_, err := rand.NewChaCha8([32]byte{}).Read(picture.Pix)
	var encoded bytes.Buffer
	check.Must(t, err, png.Encode(&encoded, picture))
	return encoded.String()
}

// save presses what starts a download, and returns the name and the content of the file that the browser saved.
func save(t *testing.T, page *webtest.Page, selector string) []string {
	saved := page.Do(`const [download] = await Promise.all([page.waitForEvent("download"), page.locator(args[0]).click()]);
		return [download.suggestedFilename(), await download.path()]`, selector).Array()
	return []string{saved[0].Str, check.ReadFile(t, saved[1].Str)}
}

// choose picks a new file in the page's file chooser.
func choose(t *testing.T, page *webtest.Page, name, content string) {
	path := filepath.Join(t.TempDir(), name)
	check.WriteFile(t, path, content)
	page.Do(`await page.locator("input[type=file]").setInputFiles(args[0])`, path)
}

// chooseSparse picks a large file that takes no room.
func chooseSparse(t *testing.T, page *webtest.Page, name string, size int64) {
	file, err := os.Create(filepath.Join(t.TempDir(), name))
	check.Must(t, err, file.Truncate(size), file.Close())
	page.Do(`await page.locator("input[type=file]").setInputFiles(args[0])`, file.Name())
}

func awaitNoUploads(t *testing.T, r *apptest.Rig, after string) {
	check.Eventually(t, "the uploads are removed after "+after, func() bool {
		left, _ := os.ReadDir(filepath.Join(r.App.Config().Paths.Cache(), "uploads"))
		return len(left) == 0
	})
}

func awaitPicture(page *webtest.Page, selector string) {
	page.Do(`await page.waitForFunction((selector) => document.querySelector(selector)?.naturalWidth > 0, args[0])`, selector)
}

func TestWhatTheAgentMakesCanBePreviewedAndDownloaded(t *testing.T) {
	r := webtest.Start(t, apptest.Setup{})
	chart := noise(t, 200)
	r.Write("chart.png", chart)
	r.Write("out/年度 报告.md", "# Sales\nkey "+apptest.Key)
	const hostile = `<script>localStorage.pwned = 1</script>`
	r.Model.Play(
		fakemodel.Reply{Calls: calls("write", map[string]any{"path": "page.html", "content": hostile})},
		fakemodel.Reply{Calls: calls("read", map[string]any{"path": "chart.png"})},
		fakemodel.Reply{Calls: calls("exec", map[string]any{"command": "printf 1,2 >sums.csv"})},
		fakemodel.Reply{Text: "The report is `out/年度 报告.md`, and not other.md or /etc/passwd.\nMEDIA:chart.png\nMEDIA:gone.pdf"},
	)
	page := r.Visit("#/chat")
	say(page, "Make the report")
	page.See(".ending")
	page.Reload()
	page.See("text=gone.pdf cannot be downloaded: it does not exist")
	awaitPicture(page, ".file-card img")
	check.Equal(t, page.Count(".file-card"), 2)
	check.Equal(t, save(t, page, `role=button[name="Download chart.png"]`), []string{"chart.png", chart})
	page.Click("[title='Preview 年度 报告.md']")
	page.See("dialog h2 >> text=Sales")
	page.Look("file-preview")
	check.Equal(t, save(t, page, "dialog >> text=Download"), []string{"年度 报告.md", "# Sales\nkey [secret hidden]"})
	page.Key("Escape")

	page.Click(".tool summary >> nth=0")
	page.Look("file-cards")
	page.Click("[title='Preview page.html']")
	check.Equal(t, page.See(".file-preview"), hostile)
	check.Equal(t, save(t, page, "dialog >> text=Download"), []string{"page.html", hostile})
	page.Key("Escape")
	page.Click(".tool summary >> nth=1")
	awaitPicture(page, ".tool .picture img")
	page.Press("Enlarge the picture")
	check.Equal(t, save(t, page, "dialog >> text=Download"), []string{"picture.png", chart})

	page.Key("Escape")
	page.Press("Changed 2 files")
	check.Equal(t, save(t, page, `.changes >> role=button[name="Download sums.csv"]`), []string{"sums.csv", "1,2"})
	page.Look("file-changes")

	address := page.Do(`return page.evaluate(async () => (await import("./app/lib/transfer.js")).addressOf({path: "page.html"}))`).Str
	visited := page.Do(`const [download] = await Promise.all([page.waitForEvent("download"), page.evaluate((address) => void (location.href = address), args[0])]);
		return [download.suggestedFilename(), await page.evaluate(() => localStorage.pwned ?? "safe")].join()`, address)
	check.Equal(t, visited.Str, "page.html,safe", "going to the address")
	check.Equal(t, r.Visit("#/files").Do(`return (await page.request.get(args[0])).status()`, r.URL+"/"+address).Int(), 403, "in another browser")
}

func TestLargeFilesAreAttachedWithProgressAndCanBeCancelled(t *testing.T) {
	r := webtest.Start(t, apptest.Setup{})
	page := r.Visit("#/chat")
	page.Fill(box, "Look at these")
	chooseSparse(t, page, "disk.img", api.MaxUploadBytes+1)
	page.See("text=over the limit of 2 GiB")
	chooseSparse(t, page, "film.mov", api.MaxUploadBytes)
	page.See(`progress[aria-label="Uploading film.mov"]:not([value="0"])`)
	page.Do(`await page.locator(args[0]).press("Enter")`, box)
	page.See("text=Wait for the upload")
	page.Look("uploading")
	page.Press("Cancel film.mov")
	awaitNoUploads(t, r.Rig, "Cancel")

	r.Stop() // An upload waits for the gateway.
	log := strings.Repeat("a line of the log\n", 70_000)
	choose(t, page, "server.log", log)
	page.See(".uploading")
	r.Restart()
	choose(t, page, "photo.png", noise(t, 600))
	awaitPicture(page, ".composer .chip img")
	page = page.Tab("#/chat")
	page.See(".composer .chip >> nth=1")
	if _, err := os.Stat(filepath.Join(r.Workspace, "inbox")); err == nil {
		t.Error("the agent can read a file that has not been sent")
	}
	page.Press("Send")
	page.See(".ending")
	asked := r.Model.Requests()[0].Messages[0]
	check.Contains(t, asked.Text, "Look at these", "1260000 bytes", "[Saved as inbox/")
	check.Equal(t, asked.Images, 1)
	page.Press("server.log")
	check.Equal(t, save(t, page, "dialog >> text=Download")[1] == log, true)
}

func TestAnUploadThatCanNoLongerBeSentIsRemoved(t *testing.T) {
	r := webtest.Start(t, apptest.Setup{})
	r.Say("Hello")
	page := r.Visit("#/chat")
	beginUpload := func() {
		chooseSparse(t, page, "film.mov", api.MaxUploadBytes)
		page.See(`progress:not([value="0"])`)
	}
	finishUpload := func() {
		chooseSparse(t, page, "clip.mov", 300_000)
		page.See(`role=button[name="Remove clip.mov"]`)
	}
	beginUpload()
	page.Do(`page.on("dialog", (dialog) => dialog.accept())`)
	page.Reload()
	awaitNoUploads(t, r.Rig, "a reload")

	finishUpload()
	page.Do(`await page.locator("input[type=file]").setInputFiles({name: "bad.png", mimeType: "image/png", buffer: Buffer.from("no picture")})`)
	page.See(`role=button[name="Remove bad.png"]`)
	page.Press("Send")
	page.Press("Discard")
	awaitNoUploads(t, r.Rig, "Discard")

	finishUpload()
	beginUpload()
	page.Press("Delete")
	page.Press("Delete for good")
	awaitNoUploads(t, r.Rig, "a deletion")
}

func TestAnUploadWhoseLastAnswerIsLostIsNotCalledAFailure(t *testing.T) {
	r := webtest.Start(t, apptest.Setup{})
	page := r.Visit("#/files")
	page.Do(`await page.evaluate(() => {
		const send = WebSocket.prototype.send;
		WebSocket.prototype.send = function (frame) {
			send.call(this, frame);
			if (frame.includes("chela.upload.save")) this.close();
		};
	})`)
	choose(t, page, "plan.md", "tea")
	page.See("text=may have been saved")
	check.Eventually(t, "the file is saved", func() bool {
		saved, _ := os.ReadFile(filepath.Join(r.Workspace, "plan.md"))
		return string(saved) == "tea"
	})
}

func TestAPictureForATextOnlyModelIsFlagged(t *testing.T) {
	r := webtest.Start(t, apptest.Setup{Config: `agents: {defaults: {model: {primary: "fake/plain"}}},
		models: {providers: {fake: {models: [{id: "plain", input: ["text"]}]}}}`})
	const warning = "text=fake/plain cannot see pictures"
	page := r.Visit("#/chat")
	attachText(page, "list.txt", "tea")
	check.Equal(t, page.Count(warning), 0)
	choose(t, page, "shot.png", noise(t, 40))
	page.See(warning)
	page.Look("text-only")
	say(page, "See this")
	page.See(".ending")
	page.Gone(warning)
	page.Press("Edit and send again")
	page.See(warning)
	r.Say("/model fake/a")
	page.Gone(warning)
}

func TestTheFilesPageBrowsesTheWorkspace(t *testing.T) {
	r := webtest.Start(t, apptest.Setup{})
	r.Write("docs/lease.docx", check.ReadFile(t, "../internal/core/document/testdata/libreoffice.docx"))
	r.Write("docs/photo.png", noise(t, 200))
	r.Write("docs/logo.svg", `<svg xmlns="http://www.w3.org/2000/svg" onload="alert(1)"/>`)
	r.Write("docs/long.txt", strings.Repeat("很长\n", 50_000))
	r.Write("docs/"+strings.Repeat("long name ", 12)+"#1?.bin", "\x00")
	r.Must(os.Symlink(r.State, filepath.Join(r.Workspace, "docs", "state")))
	for i := range 450 {
		r.Write(fmt.Sprintf("many/%03d.txt", i), "")
	}
	page := r.Visit("#/files")
	page.Click(".folder-entry >> text=many")
	page.Press("Next")
	page.See("text=Page 2 of 3 · 450 items")
	page.See("text=200.txt")
	page.Fill("input[type=search]", "449.TXT")
	page.See("text=449.txt")
	page.Click("nav >> text=Workspace")
	page.Click(".folder-entry >> text=docs")
	page.See(".folder-entry.muted:has-text('state')")
	page.Look("files")
	for name, shown := range map[string]string{"lease.docx": "Rent is 840", "logo.svg": "<svg xmlns", "long.txt": "Only the start", "#1?.bin": "No preview"} {
		page.Click(".folder-entry >> text=" + name)
		page.See("dialog >> text=" + shown)
		page.Key("Escape")
	}
	page.Click(".folder-entry >> text=photo.png")
	page.Reload()
	awaitPicture(page, "dialog img")
	page.Look("files-picture")
	page.Key("Escape")

	choose(t, page, "long.txt", "newer")
	check.Equal(t, save(t, page, `role=button[name="Download long (2).txt"]`), []string{"long (2).txt", "newer"})
	check.Equal(t, len(r.Read("docs/long.txt")), 350_000, "the file that had the name")
	page.Go("#/files?path=../state")
	page.See("text=cannot be opened")
}
