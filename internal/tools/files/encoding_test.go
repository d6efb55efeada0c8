package files

import (
	"maps"
	"os"
	"strings"
	"testing"

	"golang.org/x/text/encoding/htmlindex"

	"chela/internal/testkit/check"
)

func with(a args, label string) args {
	a = maps.Clone(a)
	a["encoding"] = label
	return a
}

func TestAFileInAnotherEncodingIsUsedOnlyWhenThatIsNamed(t *testing.T) {
	r := newRig(t)
	for label, word := range map[string]string{
		"windows-1252": "Größe", "cp1251": "молоко", "koi8-r": "молоко", "euc-jp": "東京です", "Shift_JIS": "表示", "euc-kr": "감사", "big5": "許功蓋", "gb18030": "你好😀",
	} {
		codec, _ := htmlindex.Get(label)
		for _, start := range []string{"", strings.Repeat("plain\r\n", 50_000)} {
			before := encoded(codec, start+word+": X\r\n")
			r.put("f", before)
			read := args{"path": "f", "offset": 1 + strings.Count(start, "\n")}
			edit, add := edits("X", word), args{"path": "f", "content": word + "\n", "append": true}
			r.fails("read", read, "is not in UTF-8; call again with encoding")
			for _, wrong := range []string{"", "utf-8"} {
				r.fails("edit", with(edit, wrong), "not in UTF-8")
				r.fails("write", with(add, wrong), "not in UTF-8")
			}
			check.Equal(r, r.get("f"), before)
			check.Equal(r, r.ok("grep", args{"pattern": word}), "No matches.\n[Not in UTF-8, so matches may be missing; search with encoding set to the file's own: f]")

			check.Equal(r, r.ok("read", with(read, label)), word+": X\n")
			check.Equal(r, r.ok("grep", with(args{"pattern": word, "filesOnly": true}, label)), "f")
			r.ok("edit", with(edit, label))
			r.ok("write", with(add, label))
			check.Equal(r, r.get("f"), encoded(codec, start+word+": "+word+"\r\n"+word+"\r\n"))
		}
	}
}

func TestAChangeThatWouldMixEncodingsLeavesTheFileAlone(t *testing.T) {
	r := newRig(t)
	for _, c := range []struct{ before, label, text, want string }{
		{"caf\xe9 x", "latin-1", "é汉", "windows-1252 cannot hold '汉'"},
		{"café x", "windows-1252", "é", "it is in UTF-8"},
		{"x\n", "utf-16le", "a", "it is in UTF-8"},
		{"caf\xe9 x", "euc_jp", "a", "not euc-jp"},
		{"x\x00\n\x00", "", "a", "utf-16le"},
		{"\xff\xfex\x00y", "", "a", "not utf-16le"},
		{"\xef\xbb\xbfcaf\xe9 x", "windows-1252", "a", "not in UTF-8"},
		{"x", "klingon", "a", "is not known"},
		{"x", "iso-2022-kr", "a", "is not known"},
	} {
		r.put("f", c.before)
		r.fails("edit", with(edits("x", c.text), c.label), c.want)
		r.fails("write", args{"path": "f", "content": c.text, "append": true, "encoding": c.label}, c.want)
		check.Equal(r, r.get("f"), c.before)
	}
	r.fails("write", args{"path": "f", "content": "汉", "encoding": "koi8-r"}, "cannot hold")
	check.Equal(r, r.get("f"), "x")
	r.fails("write", args{"path": "new", "content": "汉", "encoding": "koi8-r"}, "cannot hold")
	if _, err := os.Stat(r.path("new")); err == nil {
		t.Error("a refused file was made")
	}
}

func TestWhatWriteSaves(t *testing.T) {
	r := newRig(t)
	for _, c := range []struct{ before, label, text, after, note string }{
		{"", "windows-1251", "да\n", "\xe4\xe0\n", ""},
		{"", "utf-16", "a", "\xff\xfea\x00", ""},
		{"", "iso-2022-jp", "あ", "\x1b$B$\"\x1b(B", ""},
		{"\xff\xfea\x00\r\x00\n\x00", "utf-8", "é\n", "é\r\n", "line ends were kept"},
		{"\xfe\xff\x00a", "", "\uFEFFb", "\xfe\xff\x00b", "utf-16be, were kept"},
		{"\uFEFFa", "utf-8", "b", "\uFEFFb", "byte-order mark"},
		{"caf\xe9", "", "thé", "thé", "was not in UTF-8 and now is"},
		{"a\r\n", "", "b\r\nc\n", "b\r\nc\n", ""},
		{"\x00\r\n", "", "b\n", "b\n", ""},
	} {
		r.put("f", c.before)
		if result := r.ok("write", args{"path": "f", "content": c.text, "encoding": c.label}); !strings.Contains(result, c.note) {
			t.Errorf("%q: %s", c.before, result)
		}
		check.Equal(r, r.get("f"), c.after)
	}
}

func TestDamagedTextIsShownOnlyWithANote(t *testing.T) {
	r := newRig(t)
	r.put("log", "fine\nbad \xff byte\n")
	r.put("picture", "\x89PNG\x00bad")
	r.fails("read", args{"path": "log"}, "Line 2 of log")
	check.Equal(r, r.ok("read", args{"path": "log", "encoding": "utf8"}),
		"fine\nbad \uFFFD byte\n [Some bytes are not utf-8 and show as \uFFFD. The file is damaged, or in another encoding.]")
	check.Equal(r, r.ok("grep", args{"pattern": "bad"}), "log:2:bad \uFFFD byte\n[Skipped as binary, or UTF-16 with no byte-order mark: picture]\n"+
		"[Not in UTF-8, so matches may be missing; search with encoding set to the file's own: log]")
}
