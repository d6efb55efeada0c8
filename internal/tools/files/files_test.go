package files

import (
	"bytes"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"

	"chela/internal/base/secret"
	"chela/internal/config"
	"chela/internal/core/llm"
	"chela/internal/core/tool"
	"chela/internal/testkit/check"
	"chela/internal/tools/toolpool"
)

const testKey = "QQQQQQQQQQQQQQQQ"

type args = map[string]any

// rig is a workspace with the tools behind a pool, as a run has them.
type rig struct {
	testing.TB
	place tool.Place
	cfg   config.FS
}

func newRig(t testing.TB) *rig {
	return &rig{TB: t, place: tool.Place{Workspace: t.TempDir(), Home: t.TempDir(), SpillDir: t.TempDir()}}
}

func (r *rig) call(name string, a args) tool.Result {
	secrets := &secret.Set{}
	secrets.Add(testKey)
	raw, err := json.Marshal(a)
	check.Must(r, err)
	pool := toolpool.New(append(Tools(r.place, r.cfg, nil), PatchTools(r.place, r.cfg, config.ApplyPatch{Enabled: true}, llm.Model{ID: "gpt-5"}, nil)...),
		toolpool.Options{Place: r.place, Secrets: secrets})
	return pool.Run(r.Context(), tool.Call{Name: name, Arguments: raw})
}

func (r *rig) ok(name string, a args) string {
	r.Helper()
	result := r.call(name, a)
	if result.IsError {
		r.Errorf("%s %v: %s", name, a, llm.JoinText(result.Content))
	}
	return llm.JoinText(result.Content)
}

func (r *rig) fails(name string, a args, want string) {
	r.Helper()
	if result := r.call(name, a); !result.IsError || !strings.Contains(llm.JoinText(result.Content), want) {
		r.Errorf("%s %v: got %q, want an error with %q", name, a, llm.JoinText(result.Content), want)
	}
}

func (r *rig) path(name string) string { return filepath.Join(r.place.Workspace, name) }

func (r *rig) put(name, content string) {
	check.Must(r, os.MkdirAll(filepath.Dir(r.path(name)), 0o755))
	check.Must(r, os.WriteFile(r.path(name), []byte(content), 0o644))
}

func (r *rig) get(name string) string {
	return check.ReadFile(r, r.path(name))
}

// saving is a way to save text, with the encoding argument that it needs.
type saving struct {
	encoding.Encoding
	label string
}

func encodings() []saving {
	return []saving{{unicode.UTF8, ""}, {unicode.UTF8BOM, ""}, {simplifiedchinese.GBK, "GB2312"}, {unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), ""},
		{unicode.UTF16(unicode.BigEndian, unicode.UseBOM), ""}, {unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), "utf-16le"}}
}

func encoded(e encoding.Encoding, text string) string {
	out, _ := e.NewEncoder().String(text)
	return out
}

func TestReadPages(t *testing.T) {
	r := newRig(t)
	r.put("a.txt", "one\ntwo\nthree")
	r.put("sub/empty", "")
	r.put("blob", "\x7fELF\x02\x01\x00\x00\x00\x00")
	check.Equal(r, r.ok("read", args{"path": "a.txt"}), "one\ntwo\nthree")
	check.Equal(r, r.ok("read", args{"path": "a.txt", "offset": 2, "limit": 1}), "two\n\n[Lines 2-2 of 3. Go on with offset=3.]")
	check.Equal(r, r.ok("read", args{"path": "sub/empty"}), "(the file is empty)")
	check.Equal(r, r.ok("read", args{"path": "."}), ". is a folder with 3 items:\na.txt\nblob\nsub/\n")
	r.fails("read", args{"path": "a.txt", "offset": 4}, "has 3 lines")
	r.fails("read", args{"path": "a.txt", "column": 40}, "has only 4 bytes")
	r.fails("read", args{"path": "A.tx"}, "did you mean a.txt?")
	r.fails("read", args{"path": "blob"}, "binary file")
}

func TestFollowingTheNotesReadsEverything(t *testing.T) {
	r := newRig(t)
	r.place.MaxBytes, r.place.MaxLines = 5000, 50
	text := strings.Repeat("short line\n", 120) + strings.Repeat("汉🙂"+testKey, 4000) + "\n" + strings.Repeat(strings.Repeat("y", 900)+"\n", 20)
	r.put("f", text)
	note := regexp.MustCompile(`\n\n\[Line \d+ has.*?offset=(\d+) column=(\d+).*$|\n\[Lines.*offset=(\d+).*$`)
	var whole strings.Builder
	for a := (args{"path": "f"}); ; {
		page := r.ok("read", a)
		m := note.FindStringSubmatch(page)
		if whole.WriteString(note.ReplaceAllString(page, "")); m == nil {
			break
		}
		a = args{"path": "f", "offset": m[1] + m[3], "column": max(m[2], "0")}
	}
	check.Equal(r, whole.String(), strings.ReplaceAll(text, testKey, secret.Placeholder))
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	r := newRig(t)
	for _, e := range encodings() {
		for _, end := range []string{"\n", "\r\n", "\r"} {
			save := func(text string) string { return encoded(e, strings.ReplaceAll(text, "\n", end)) }
			r.put("f", save("title: notes\n你好世界\nend\n"))
			check.Equal(r, r.ok("read", args{"path": "f", "encoding": e.label}), "title: notes\n你好世界\nend\n")
			check.Equal(r, r.ok("grep", args{"pattern": "世界$", "encoding": e.label}), "f:2:你好世界")
			r.ok("edit", args{"path": "f", "oldText": "世界\nend", "newText": "朋友\nmore\nend", "encoding": e.label})
			r.ok("write", args{"path": "f", "content": "再见\n", "append": true, "encoding": e.label})
			check.Equal(r, r.get("f"), save("title: notes\n你好朋友\nmore\nend\n再见\n"))
			r.ok("write", args{"path": "f", "content": "全新\nnew\n", "encoding": e.label})
			check.Equal(r, r.get("f"), save("全新\nnew\n"))
		}
	}
}

func TestReadImage(t *testing.T) {
	r := newRig(t)
	var data bytes.Buffer
	check.Must(r, png.Encode(&data, image.NewGray(image.Rect(0, 0, 4, 4))))
	r.put("misnamed.jpg", data.String())
	r.fails("read", args{"path": "misnamed.jpg"}, "cannot see images")
	r.place.Images = true
	if content := r.call("read", args{"path": "misnamed.jpg"}).Content; len(content) != 2 || content[1].MimeType != "image/png" {
		t.Errorf("%+v", content)
	}
}

func TestWrite(t *testing.T) {
	r := newRig(t)
	r.ok("write", args{"path": "a/b/修复.md", "content": "long first text"})
	r.ok("write", args{"path": "a/b/修复.md", "content": "second"})
	r.fails("write", args{"path": "a/b/修复.md", "content": "x", "apend": true}, "did you mean append?")
	check.Equal(r, r.get("a/b/修复.md"), "second")
	r.fails("write", args{"path": "a", "content": "x"}, "is a folder")
	r.fails("write", args{"path": "new/", "content": "x"}, "names a folder")
	r.ok("write", args{"path": "~/note", "content": "at home"})
	check.Equal(r, r.ok("read", args{"path": filepath.Join(r.place.Home, "note")}), "at home")
}

func TestConcurrentAppendsAndEditsAllSurvive(t *testing.T) {
	r := newRig(t)
	var group sync.WaitGroup
	for i := range 16 {
		group.Go(func() {
			r.ok("write", args{"path": "memory/today.md", "content": fmt.Sprintf("<%d>\n", i), "append": true})
			r.ok("edit", args{"path": "memory/today.md", "oldText": fmt.Sprintf("<%d>", i), "newText": fmt.Sprintf("[%d]", i)})
		})
	}
	group.Wait()
	if got := r.get("memory/today.md"); strings.Count(got, "[") != 16 {
		t.Error(got)
	}
}

func TestPlaceholderNeverReplacesASecret(t *testing.T) {
	r := newRig(t)
	r.put("conf", "key="+testKey+"\nport=1\n")
	seen := r.ok("read", args{"path": "conf"})
	check.Equal(r, seen, "key=[secret hidden]\nport=1\n")
	r.fails("write", args{"path": "conf", "content": seen}, "real secret")
	r.fails("edit", args{"path": "conf", "oldText": seen, "newText": seen + "x"}, "real secret")
	r.fails("edit", args{"path": "conf", "oldText": "port=1", "newText": "key=[secret hidden]"}, "real secret")
	r.ok("edit", args{"path": "conf", "oldText": "port=1", "newText": "old=" + testKey})
	check.Equal(r, r.get("conf"), "key="+testKey+"\nold="+testKey+"\n")
	r.ok("write", args{"path": "doc", "content": "keys show as [secret hidden]"})
}

func BenchmarkReadEndOf100MB(b *testing.B) {
	r := newRig(b)
	r.put("f", strings.Repeat(strings.Repeat("x", 99)+"\n", 1_000_000))
	for b.Loop() {
		r.ok("read", args{"path": "f", "offset": 999_990})
	}
}
