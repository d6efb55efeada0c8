package logfile

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"chela/internal/testkit/check"
)

func TestAFollowerMissesNothingAcrossRotations(t *testing.T) {
	const limit = 100
	path := Path(t.TempDir())
	w, err := Open(path, limit)
	check.Must(t, err)
	defer w.Close()
	var written, followed []string
	var cursor int64
	for n := range 99 {
		written = append(written, fmt.Sprint("line ", n))
		fmt.Fprintln(w, written[n])
		if n%3 == 2 {
			page, err := Tail(path, &cursor, 0)
			check.Must(t, err)
			followed, cursor = append(followed, page.Lines...), page.Cursor
		}
	}
	if !slices.Equal(followed, written) {
		t.Errorf("followed %q", followed)
	}
	fmt.Fprint(w, "half")
	if page, err := Tail(path, nil, 12); err != nil || !slices.Equal(page.Lines, written[99-12:]) {
		t.Errorf("the last lines are %q, %v", page.Lines, err)
	}
	for _, file := range []string{path, path + olderSuffix} {
		if info, err := os.Stat(file); err != nil || info.Size() > limit {
			t.Errorf("%s: %v, %v", file, info, err)
		}
	}
}
