//go:build unix

package gateway

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"chela/internal/api"
	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
)

// link asks for a link to a file of the workspace, and returns its path and the cookie that opens it, or the refusal.
func (p *peer) link(path string) (address, cookie, refusal string) {
	answer := p.call("chela.files.link", `{"path":%q}`, path)
	return "/" + answer.Get("payload.address").Str, "pass=" + answer.Get("payload.pass").Str, answer.Get("error.message").Str
}

// fetched is a response whose body has been read.
type fetched struct {
	StatusCode int
	Header     http.Header
}

func (r *rig) fetch(address, cookie, byteRange string) (fetched, string, error) {
	request, err := http.NewRequestWithContext(r.Context(), http.MethodGet, "http"+strings.TrimPrefix(r.server.URL(), "ws")+address, nil)
	r.Must(err)
	request.Header = http.Header{"Cookie": {cookie}, "Range": {byteRange}}
	response, err := http.DefaultClient.Do(request)
	r.Must(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return fetched{response.StatusCode, response.Header}, string(body), err
}

func TestALinkWorksOnlyInItsBrowserWhileThatIsSignedIn(t *testing.T) {
	r := start(t, "")
	r.Write("a.txt", "tea")
	mine, _ := r.signIn(token)
	other, _ := r.signIn(token)
	address, cookie, _ := mine.link("a.txt")
	_, otherCookie, _ := other.link("a.txt")
	status := func(address, cookie string) int {
		code, _ := r.get(address, "Cookie: "+cookie)
		return code
	}
	check.Equal(t, []int{status(address, cookie), status(address, "pass="), status(address, otherCookie), status("/files/a.txt", cookie)}, []int{200, 403, 403, 403})
	mine.call("chela.signOut", `{}`)
	check.Equal(t, status(address, cookie), 403, "after signing out")
}

func TestADownloadIsNeverAPage(t *testing.T) {
	r := start(t, "")
	p := r.connect()
	for name, c := range map[string]struct{ content, media, disposition string }{
		"a.html":        {"<!doctype html><script>1</script>", "application/octet-stream", "filename=a.html"},
		"a.svg":         {`<svg xmlns="http://www.w3.org/2000/svg"/>`, "application/octet-stream", "filename=a.svg"},
		"a.pdf":         {"%PDF-1.7", "application/octet-stream", "filename=a.pdf"},
		"false.png":     {"<html>", "application/octet-stream", "filename=false.png"},
		"true.gif":      {"GIF89a", "image/gif", "filename=true.gif"},
		"a\"\r\nb: c":   {"", "application/octet-stream", `filename="a\"__b: c"`},
		"报\u202egpj.sh": {"x", "application/octet-stream", "filename*=utf-8''%E6%8A%A5_gpj.sh"},
	} {
		r.Write(name, c.content)
		address, cookie, _ := p.link(name)
		response, body, err := r.fetch(address, cookie, "")
		h := response.Header
		check.Equal(t, []any{body, err, h.Get("Content-Type"), h.Get("Content-Disposition"), h.Get("X-Content-Type-Options"), h.Get("Content-Security-Policy")},
			[]any{c.content, nil, c.media, "attachment; " + c.disposition, "nosniff", "default-src 'none'; sandbox"}, name)
	}
}

func TestOnlyTheWorkspacesOwnFilesAreInReach(t *testing.T) {
	for name, members := range map[string]string{"sandbox": "", "no sandbox": `agents: {defaults: {sandbox: {mode: "off"}}}`} {
		t.Run(name, func(t *testing.T) {
			r := start(t, members)
			outside := filepath.Join(filepath.Dir(r.Workspace), "outside.txt")
			check.WriteFile(t, outside, "private")
			check.WriteFile(t, filepath.Join(r.State, "note"), "private")
			in := func(name string) string { return filepath.Join(r.Workspace, name) }
			check.Must(t, os.Symlink(outside, in("link")), os.Symlink(r.State, in("state")), syscall.Mkfifo(in("pipe"), 0o600))
			p := r.connect()
			p.call("chela.upload.part", `{"id":"0123456789abcdef","last":true}`)
			for _, path := range []string{"../outside.txt", outside, "link", "state", "state/note", "pipe", "..", "a\x00"} {
				for _, method := range []string{"files.link", "files.preview", "files.list", "upload.save"} {
					answer := p.call("chela."+method, `{"path":%[1]s,"folder":%[1]s,"id":"0123456789abcdef","name":"x"}`, encode(path))
					check.Contains(t, answer.Get("error.message").Str, "cannot be opened")
				}
			}
			check.Equal(t, p.call("chela.files.list", `{}`).Get(`payload.files.#(problem!="")#.name`).Raw, `["link","pipe","state"]`)
			check.Contains(t, p.call("chela.files.link", `{"sessionKey":"main","path":"state/note"}`).Raw, "cannot be opened")
		})
	}
}

func TestAWorkspaceAroundTheStateFolderDoesNotOpenIt(t *testing.T) {
	r := start(t, "")
	r.App.Reconfigure(r.Config(fmt.Sprintf(`agents: {defaults: {sandbox: {mode: "off"}, workspace: %q}}`, filepath.Dir(r.State))))
	check.WriteFile(t, filepath.Join(r.State, "note"), "private")
	_, err := r.App.Files.Preview(t.Context(), api.FileQuery{Path: "state/note"})
	check.ErrorContains(t, err, "state folder")
}

func TestSecretsStayOutOfDownloadsAndPreviews(t *testing.T) {
	r := start(t, "")
	p := r.connect()
	r.Write("env.txt", "key="+apptest.Key)
	address, cookie, _ := p.link("env.txt")
	_, body, _ := r.fetch(address, cookie, "")
	check.Equal(t, []string{body, p.call("chela.files.preview", `{"path":"env.txt"}`).Get("payload.text").Str}, []string{"key=[secret hidden]", "key=[secret hidden]"})
	r.Write("cut.txt", strings.Repeat(".", 96<<10-15)+apptest.Key)
	check.Omits(t, p.call("chela.files.preview", `{"path":"cut.txt"}`).Raw, apptest.Key[:10])
	r.Write("dump", "\x00"+apptest.Key)
	_, _, refusal := p.link("dump")
	check.Contains(t, refusal, "holds a secret")

	const at = 21<<20 - 5
	large, err := os.Create(filepath.Join(r.Workspace, "large"))
	check.Must(t, err, large.Truncate(22<<20))
	address, cookie, _ = p.link("large")
	_, err = large.WriteAt([]byte(apptest.Key), at) // It comes after the link was made.
	check.Must(t, err, large.Close())
	_, body, err = r.fetch(address, cookie, "bytes=0-9")
	check.Equal(t, []any{len(body), err}, []any{10, nil})
	_, body, err = r.fetch(address, cookie, fmt.Sprintf("bytes=%d-%d", at+2, at+9))
	check.Equal(t, []any{body, err}, []any{"", io.ErrUnexpectedEOF}, "a part of the secret")
	_, _, refusal = p.link("large")
	check.Contains(t, refusal, "holds a secret")
}

func TestAFileThatCannotGoInTheMessageIsSavedAndNamed(t *testing.T) {
	r := start(t, "")
	p := r.connect()
	encoded := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	part := func(id string, offset int64, text string, last bool) string {
		return p.call("chela.upload.part", `{"id":%q,"offset":%d,"data":%q,"last":%t}`, id, offset, encoded(text), last).Get("error.message").Str
	}
	const id = "0123456789abcdef"
	check.Contains(t, part("../../0123456789abcdef", 0, "x", true), "letters and digits")
	check.Contains(t, part(id, api.MaxUploadBytes, "x", true), "limit of 2 GiB")
	check.Contains(t, part(id, 0, "x", false)+part(id, 2, "x", true), "missing")
	log := strings.Repeat("line\n", 60_000)
	check.Equal(t, part(id, 0, log, false)+part(id, 0, log, false)+part(id, 300_000, "end", true)+part(id, 300_000, "end", true), "", "parts sent twice")
	for range 2 { // A message that got no answer is sent again.
		answer := p.call("chat.send", `{"sessionKey":"main","idempotencyKey":"k","attachments":[{"fileName":"../my log.txt","upload":%q},
			{"fileName":"a.out","content":%q},{"fileName":"locked.xlsx","content":%q}]}`,
			id, encoded("\x7fELF\x00"), encoded(check.ReadFile(t, "../core/document/testdata/locked.xlsx")))
		want(t, answer, "ok", "true")
	}
	p.finalEvent("k")
	check.Contains(t, r.Model.Requests()[0].Said(), "300003 bytes", "[Saved as inbox/9f9f5111-my_log.txt]", "neither text", "-a.out]", "locked with a password", "-locked.xlsx]")
	check.Equal(t, r.Read("inbox/9f9f5111-my_log.txt") == log+"end", true)
	check.Contains(t, p.call("chat.send", `{"sessionKey":"main","idempotencyKey":"l","attachments":[{"upload":"neverneverneverx"}]}`).Raw, "choose the file again")
}

func TestAReplyOffersTheFilesOfTheFolderThatItsRunWorkedIn(t *testing.T) {
	r := start(t, "")
	r.Write("notes.md", "the agent's")
	r.Write("project/notes.md", "the project's own")
	in := apptest.Input("Write notes")
	for _, in.Options.Workspace = range []string{"", filepath.Join(r.Workspace, "project")} {
		r.Model.Play(fakemodel.Reply{Text: "See notes.md."})
		r.Wait(r.Send(in))
	}
	check.Equal(t, r.connect().call("chela.conversation", `{"sessionKey":"main"}`).Get("payload.entries.#.files.0.bytes").Raw, "[11,17]")
}

func TestAFileOfTheConversationsTemporaryFolderCanBeDownloaded(t *testing.T) {
	r := start(t, "")
	made := fmt.Sprintf("/tmp/chela-%s.txt", rand.Text())
	t.Cleanup(func() { _ = os.Remove(made) }) // It is there only if this machine has no sandbox.
	r.Model.Play(fakemodel.Reply{Calls: []fakemodel.Call{{Name: "write", Args: fmt.Sprintf(`{"path":%q,"content":"tea"}`, made)}}}, fakemodel.Reply{Text: "MEDIA:" + made})
	session := r.Say("Make it").SessionID
	p := r.connect()
	path := p.call("chela.conversation", `{"sessionKey":"main"}`).Get("payload.entries.@reverse.0.files.0.path").Str
	link := p.call("chela.files.link", `{"sessionKey":"main","sessionId":%q,"path":%q}`, session, path).Get("payload")
	_, body := r.get("/"+link.Get("address").Str, "Cookie: pass="+link.Get("pass").Str)
	check.Equal(t, body, "tea")
}
