package texts

import (
	"bytes"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestDecodeAndEncodeBack(t *testing.T) {
	for name, c := range map[string]struct{ data, want string }{
		"empty":              {"", ""},
		"UTF-8":              {"é 你好\r\n", "é 你好\r\n"},
		"UTF-8 with a mark":  {"\xef\xbb\xbfhi", "hi"},
		"UTF-16LE":           {"\xff\xfeh\x00\x60\x4f", "h你"},
		"UTF-16BE":           {"\xfe\xff\x00h\x4f\x60", "h你"},
		"UTF-16LE, no mark":  {"h\x00i\x00\n\x00", "hi\n"},
		"UTF-16BE, no mark":  {"\x00h\x00i\x00\n", "hi\n"},
		"Windows-1252":       {"caf\xe9 \x93cr\xe8me\x94", "café “crème”"},
		"Latin-1, last byte": {"caf\xe9", "café"},
		"GBK":                {"a \xc4\xe3\xba\xc3\xa3\xac\xca\xc0\xbd\xe7", "a 你好，世界"},
		"binary":             {"\x00\x01\x02\x00", "\x00\x01\x02\x00"},
	} {
		got := Guess([]byte(c.data))
		back, err := Detect([]byte(c.data)).NewEncoder().Bytes([]byte(got))
		if got != c.want || IsUTF16([]byte(c.data)) != strings.HasPrefix(name, "UTF-16") || err != nil || !bytes.Equal(back, []byte(c.data)) {
			t.Errorf("%s: decoded to %q, and back to %q (%v)", name, got, back, err)
		}
	}
}

func TestDamagedUTF8StaysUTF8(t *testing.T) {
	for data, want := range map[string]string{"你好\xe4\xb8": "你好\uFFFD", "你好\xff世界": "你好\uFFFD世界"} {
		if got := Guess([]byte(data)); got != want {
			t.Errorf("Guess(%q) = %q", data, got)
		}
	}
}

func TestCuts(t *testing.T) {
	for _, c := range [][2]string{
		{Head("a你好", 3), "a"}, {Head("a你好", 4), "a你"}, {Head("ab", 9), "ab"}, {Head("ab", -1), ""},
		{Tail("你好a", 3), "a"}, {Tail("你好a", 4), "好a"}, {Tail("ab", -1), ""},
		{Middle("0123456789", 10), "0123456789"},
		{Middle("0123456789", 6), "0123\n[... 4 bytes left out ...]\n89"},
		{Line(" one\n\ttwo\x1b ", 20), "one two"},
		{Line("你好世界", 7), "你好…"},
		{Line("a"+strings.Repeat(" ", 100)+"b", 5), "a…"},
		{Printable("a\x1b[2J\r\a\u009b\tb\n"), "a[2J\tb\n"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func TestNearest(t *testing.T) {
	choices := []string{"list", "show", "sessions", "timeoutSeconds"}
	for word, want := range map[string]string{
		"lst": "list", "shwo": "show", "SESIONS": "sessions", "timeoutsecond": "timeoutSeconds",
		"banana": "", "": "", strings.Repeat("x", 1<<20): "",
	} {
		if got := Nearest(word, choices); got != want {
			t.Errorf("Nearest(%.20q) = %q, want %q", word, got, want)
		}
	}
}

func FuzzDecodeAndCut(f *testing.F) {
	for _, seed := range []string{"a你好😀", "\xff\xfea\x00\x00\xd8", "caf\xe9", "\xc4\xe3\xba"} {
		f.Add([]byte(seed), uint8(5))
	}
	f.Fuzz(func(t *testing.T, data []byte, size uint8) {
		s, n := Guess(data), int(size)
		head, tail := Head(s, n), Tail(s, n)
		for _, part := range []string{s, head, tail, Middle(s, n), Line(s, n)} {
			if !utf8.ValidString(part) {
				t.Fatalf("%q is not UTF-8", part)
			}
		}
		if len(head) > n || len(tail) > n || !strings.HasPrefix(s, head) || !strings.HasSuffix(s, tail) {
			t.Fatalf("%q cut to %d: %q and %q", s, n, head, tail)
		}
	})
}
