package store

import (
	"errors"
	"strings"
	"sync"
	"testing"

	"chela/internal/testkit/check"
)

func TestTheWritingLockIsHeldForTheWholeOfAWrite(t *testing.T) {
	t.Parallel()
	var writing sync.Mutex
	b := newTestStore(t, t.TempDir(), Options{Writing: &writing})
	b.ok(b.write(t.Context(), func(*tx) error {
		check.Equal(b.t, writing.TryLock(), false, "free during a write")
		return nil
	}))
	check.Equal(b.t, writing.TryLock(), true, "free after it")
	writing.Unlock()
}

func TestWorkOutsideTheDatabaseFollowsOnlyACommit(t *testing.T) {
	t.Parallel()
	b := newTestStore(t, t.TempDir(), Options{})
	for _, failure := range []error{errors.New("refused"), nil} {
		done := 0
		err := b.write(t.Context(), func(tx *tx) error {
			tx.afterCommit = append(tx.afterCommit, func() { done++ })
			return failure
		})
		check.Equal(b.t, err, failure, "the error")
		check.Equal(b.t, done == 1, failure == nil, "done once")
	}
}

func TestNoStatementRunsAfterOneHasFailed(t *testing.T) {
	t.Parallel()
	b := newTestStore(t, t.TempDir(), Options{})
	err := b.write(t.Context(), func(tx *tx) error {
		check.Equal(b.t, tx.exec(insertRule, "main", "first", 1), int64(1), "rows changed before")
		tx.exec(`DELETE FROM missing`)
		check.Equal(b.t, tx.exec(insertRule, "main", "second", 1), int64(0), "rows changed after")
		check.Equal(b.t, tx.exists(`SELECT 1`), false, "a later query finds a row")
		return errors.New("a later error")
	})
	check.Equal(b.t, strings.Contains(err.Error(), "no such table"), true, "the first error is returned")
	check.Equal(b.t, b.count("allowlist"), 0, "rules")
}
