package app

import (
	"strings"
	"testing"

	"chela/internal/testkit/check"
)

func TestPathsAreFoundAsModelsWriteThem(t *testing.T) {
	for text, want := range map[string]string{
		"I saved it as out/report.pdf.":           "out/report.pdf",
		"See `my notes.md`":                       "my notes.md|notes.md",
		"[The chart](sandbox:/tmp/a%20b.png)":     "/tmp/a b.png|/tmp/a%20b.png",
		"已保存到：报告.docx，请查看。":                       "报告.docx",
		"It costs 3.50, see https://a.example/b.": "",
		"```\nimport a.b\n```\n**c.csv**":         "c.csv",
	} {
		check.Equal(t, strings.Join(mentionedPaths(text), "|"), want, text)
	}
}

func FuzzMentionedPaths(f *testing.F) {
	f.Add("[a](<b c.d>) `e.f` **g/h** “i.j”")
	f.Fuzz(func(t *testing.T, text string) {
		if paths := mentionedPaths(text); len(paths) > maxMentions {
			t.Errorf("%d paths", len(paths))
		}
	})
}
