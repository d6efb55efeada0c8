package tui

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"chela/internal/testkit/check"
)

func TestEditing(t *testing.T) {
	c := canvas{width: 10}
	for _, test := range []struct{ text, keys, want string }{
		{"ae\u0301👨‍👩‍👧", "backspace left", "a|e\u0301"},
		{"a\nb", "home backspace", "a|b"},
		{"a\n\nb", "home left left delete", "a|\nb"},
		{"one two  ", "ctrl+w home ctrl+y", "two  |one "},
		{"one two", "home alt+f ctrl+k", "one|"},
		{"", "backspace delete ctrl+k ctrl+u ctrl+w alt+d left right", "|"},
		{strings.Repeat("line\n", 50), "backspace", "|"},
		{"你好\nabc", "up", "你|好\nabc"},
		{"the words wrap here", "up down up", "the words| wrap here"},
	} {
		var e editor
		e.set(test.text)
		for key := range strings.FieldsSeq(test.keys) {
			if by, ok := map[string]int{"up": -1, "down": 1}[key]; ok {
				e.moveVertically(c, by)
			} else {
				e.press(c, key)
			}
		}
		check.Equal(t, e.text[:e.cursor]+"|"+e.text[e.cursor:], test.want, test.text, test.keys)
	}
}

func TestHistory(t *testing.T) {
	path := filepath.Join(t.TempDir(), "history.jsonl")
	old := "not JSON\n"
	for i := range 3 * historyLength {
		old += fmt.Sprintf("\"old %d\"\r\n", i)
	}
	check.WriteFile(t, path, old)
	one, other := loadHistory(path), loadHistory(path)
	for _, err := range []error{one.add("two\nlines", strings.ToUpper), other.add("same", strings.ToUpper), other.add("same", strings.ToUpper)} {
		check.Must(t, err)
	}
	if data, _ := os.ReadFile(path); strings.Count(string(data), "\n") != historyLength+2 {
		t.Errorf("the file has %d lines", strings.Count(string(data), "\n"))
	}
	h, e := loadHistory(path), editor{text: "draft"}
	var got []string
	for _, by := range []int{1, 1, 1, -1, -1, -1, -1} {
		h.step(&e, by)
		got = append(got, e.value())
	}
	check.Equal(t, strings.Join(got, ","), "SAME,TWO\nLINES,old 1499,TWO\nLINES,SAME,draft,draft", got)
}
