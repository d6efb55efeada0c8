package texts

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Head returns the longest start of s that has at most n bytes and ends on a character boundary.
func Head(s string, n int) string {
	if len(s) <= n {
		return s
	}
	n = max(n, 0)
	for back := 1; n > 0 && back < utf8.UTFMax && !utf8.RuneStart(s[n]); back++ {
		n--
	}
	return s[:n]
}

// Tail returns the longest end of s that has at most n bytes and starts on a character boundary.
func Tail(s string, n int) string {
	if len(s) <= n {
		return s
	}
	start := len(s) - max(n, 0)
	for skip := 1; start < len(s) && skip < utf8.UTFMax && !utf8.RuneStart(s[start]); skip++ {
		start++
	}
	return s[start:]
}

// ElideMiddle keeps about n bytes of s, from its start and its end, and says how much it left out.
func ElideMiddle(s string, n int) string {
	if len(s) <= n {
		return s
	}
	head, tail := Head(s, n*2/3), Tail(s, n/3)
	return fmt.Sprintf("%s\n[... %d bytes left out ...]\n%s", head, len(s)-len(head)-len(tail), tail)
}

// Line makes a one-line preview of about n bytes.
func Line(s string, n int) string {
	line := strings.Join(strings.Fields(Printable(Head(s, 8*n))), " ")
	if len(line) <= n && len(s) <= 8*n {
		return line
	}
	return Head(line, n) + "…"
}

// Printable removes the control characters that could send commands to a terminal.
func Printable(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, s)
}
