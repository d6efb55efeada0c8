package excerpt

import (
	"testing"

	"chela/internal/testkit/check"
)

func TestSelectingPages(t *testing.T) {
	for text, want := range map[string]string{"": "1-9", "3": "3", "7- , 2，3": "2-3,7-9", "-2": "1-2", "8–50": "8-9"} {
		pages, err := Selection{Pages: text}.SelectPages(9, "page")
		check.Must(t, err)
		check.Equal(t, pages.Resume(0), `pages="`+want+`"`, text)
	}
	for text, want := range map[string]string{"0": "counting from 1", "5-2": "write it like", "last": "write it like", "1,,2": "write it like", "10-": "no page 10; it has 9 pages"} {
		_, err := Selection{Pages: text}.SelectPages(9, "page")
		check.ErrorContains(t, err, want, text)
	}
}

func TestWhereAnExcerptEnds(t *testing.T) {
	for _, c := range []struct {
		Request
		text, next string
	}{
		{Request{MaxBytes: 99}, "aaaa\nbbbb\ncccc\naaaa\nbbbb\ncccc", ""},
		{Request{MaxBytes: 25}, "aaaa\nbbbb\ncccc", `pages="2"`},
		{Request{MaxBytes: 1}, "aaaa", `pages="1-2" offset=2`},
		{Request{MaxBytes: 99, Offset: 3, Limit: 2}, "cccc\naaaa", `pages="2" offset=2`},
	} {
		c.MaxLines = 99
		w, pages := NewWriter(c.Request), Pages{1, 2}
		for i := 0; i < 2 && w.Add(Section{Lines: []string{"aaaa", "bbbb", "cccc"}, Resume: pages[i:].Resume}); {
			i++
		}
		got, err := w.Finish()
		check.Must(t, err)
		check.EqualText(t, got, Excerpt{Text: c.text, Next: c.next})
	}
}
