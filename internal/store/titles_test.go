package store

import (
	"fmt"
	"path/filepath"
	"testing"

	"chela/internal/testkit/check"
)

func TestStoredTitlesLoseTheMarkupOfAttachments(t *testing.T) {
	db := connect(filepath.Join(t.TempDir(), FileName), "synchronous(OFF)")
	defer db.Close()
	titles := map[string]string{
		"[Attached file: a b.txt] ``` 你好 ```":   "a b.txt",
		"看这个 [Attached file: 报告.pdf] ``` text…": "看这个 (报告.pdf)",
		"Read [Attached file: a-long-na…":       "Read (a-long-na…)",
		"No file [here]":                        "No file [here]",
	}
	for _, m := range Migrations() {
		if m.Format == 10 {
			for title := range titles {
				_, err := db.ExecContext(t.Context(), `INSERT INTO transcripts (id, session_key, created_at, title) VALUES (?1, 'k', 1, ?1)`, title)
				check.Must(t, err)
			}
		}
		_, err := db.ExecContext(t.Context(), m.Script)
		check.Must(t, err)
	}
	for before, want := range titles {
		var got string
		check.Must(t, db.QueryRowContext(t.Context(), `SELECT title FROM transcripts WHERE id = ?`, before).Scan(&got))
		check.Equal(t, got, want, fmt.Sprintf("the title %q", before))
	}
}
