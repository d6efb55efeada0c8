package shell

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzReadable(f *testing.F) {
	f.Add("\x1b[31ma\x1b]0;b\x07\r\n\x00\xd6\xd0\x1b[")
	f.Fuzz(func(t *testing.T, output string) {
		if text := readable(output); !utf8.ValidString(text) || strings.ContainsAny(text, "\x1b\r\x00") {
			t.Errorf("%q", text)
		}
	})
}
