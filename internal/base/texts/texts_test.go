package texts

import (
	"strings"
	"testing"
	"unicode/utf8"

	"chela/internal/testkit/check"
)

func TestCuts(t *testing.T) {
	for _, c := range [][2]string{
		{Head("a你好", 3), "a"}, {Head("a你好", 4), "a你"}, {Head("ab", 9), "ab"}, {Head("ab", -1), ""},
		{Tail("你好a", 3), "a"}, {Tail("你好a", 4), "好a"}, {Tail("ab", -1), ""},
		{ElideMiddle("0123456789", 10), "0123456789"},
		{ElideMiddle("0123456789", 6), "0123\n[... 4 bytes left out ...]\n89"},
		{Line(" one\n\ttwo\x1b ", 20), "one two"},
		{Line("你好世界", 7), "你好…"},
		{Line("a"+strings.Repeat(" ", 100)+"b", 5), "a…"},
		{Printable("a\x1b[2J\r\a\u009b\tb\n"), "a[2J\tb\n"},
	} {
		check.Equal(t, c[0], c[1])
	}
}

func TestNearest(t *testing.T) {
	choices := []string{"list", "show", "sessions", "timeoutSeconds"}
	for word, want := range map[string]string{
		"lst": "list", "shwo": "show", "SESIONS": "sessions", "timeoutsecond": "timeoutSeconds",
		"banana": "", "": "", strings.Repeat("x", 1<<20): "",
	} {
		check.Equal(t, Nearest(word, choices), want, word)
	}
}

func FuzzDecodeAndCut(f *testing.F) {
	for _, seed := range []string{"a你好😀", "\xff\xfea\x00\x00\xd8", "caf\xe9", "\xc4\xe3\xba"} {
		f.Add([]byte(seed), uint8(5))
	}
	f.Fuzz(func(t *testing.T, data []byte, size uint8) {
		s, n := DecodeLossy(data), int(size)
		head, tail := Head(s, n), Tail(s, n)
		for _, part := range []string{s, head, tail, ElideMiddle(s, n), Line(s, n)} {
			if !utf8.ValidString(part) {
				t.Fatalf("%q is not UTF-8", part)
			}
		}
		if len(head) > n || len(tail) > n || !strings.HasPrefix(s, head) || !strings.HasSuffix(s, tail) {
			t.Fatalf("%q cut to %d: %q and %q", s, n, head, tail)
		}
	})
}
