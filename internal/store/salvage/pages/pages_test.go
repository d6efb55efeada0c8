package pages

import (
	"bytes"
	"database/sql"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	_ "modernc.org/sqlite"

	"chela/internal/testkit/check"
)

// sample has a table of several levels and long rows, whose last commit is only in the log.
func sample(t testing.TB) (db, log []byte) {
	path := filepath.Join(t.TempDir(), "db")
	conn, err := sql.Open("sqlite", path)
	check.Must(t, err)
	defer conn.Close()
	_, err = conn.Exec(`PRAGMA page_size = 512; PRAGMA journal_mode = WAL; CREATE TABLE t (a, b, c, d);
		WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20)
		INSERT INTO t SELECT -1 << (3 * i), format('%.*c', 50 * i, 'x'), 0.5, NULL FROM n;
		PRAGMA wal_checkpoint(TRUNCATE); DELETE FROM t WHERE rowid > 15`)
	if err == nil {
		db, err = os.ReadFile(path)
	}
	if err == nil {
		log, err = os.ReadFile(path + "-wal")
	}
	check.Must(t, err)
	return db, log
}

func open(db, log []byte) *File {
	return Open(io.NewSectionReader(bytes.NewReader(db), 0, int64(len(db))), io.NewSectionReader(bytes.NewReader(log), 0, int64(len(log))))
}

func TestRowsAsOfTheLastCommit(t *testing.T) {
	db, log := sample(t)
	for _, c := range []struct {
		log  []byte
		rows int64
	}{{log, 15}, {nil, 20}, {log[:len(log)-1], 20}} {
		var n int64
		f := open(db, c.log)
		whole := f.Walk(2, func(row Row) {
			n++
			check.Equal(t, row, (Row{true, n, []any{int64(-1) << (3 * n), strings.Repeat("x", 50*int(n)), 0.5, nil}}))
		})
		f.Walk(1, func(Row) {})
		f.Strays(func(row Row) { t.Errorf("a deleted row came back: %v", row) })
		if !whole || n != c.rows {
			t.Errorf("read %d rows (whole: %v), want %d", n, whole, c.rows)
		}
	}
}

func FuzzAnyBytes(f *testing.F) {
	db, log := sample(f)
	f.Add(db, log)
	f.Fuzz(func(t *testing.T, db, log []byte) {
		file := open(db, log)
		visit := func(row Row) {
			if len(row.Values) == 0 {
				t.Error("a row without values")
			}
		}
		file.Walk(1, visit)
		file.Walk(2, visit)
		file.Strays(visit)
	})
}
