package store

import (
	"errors"
	"strings"
	"sync"
	"testing"
)

func TestTheWritingLockIsHeldForTheWholeOfAWrite(t *testing.T) {
	t.Parallel()
	var writing sync.Mutex
	b := newBench(t, t.TempDir(), Options{Writing: &writing})
	b.ok(b.write(t.Context(), func(*tx) error {
		b.equal("free during a write", writing.TryLock(), false)
		return nil
	}))
	b.equal("free after it", writing.TryLock(), true)
	writing.Unlock()
}

func TestWorkOutsideTheDatabaseFollowsOnlyACommit(t *testing.T) {
	t.Parallel()
	b := newBench(t, t.TempDir(), Options{})
	for _, failure := range []error{errors.New("refused"), nil} {
		done := 0
		err := b.write(t.Context(), func(tx *tx) error {
			tx.afterCommit = append(tx.afterCommit, func() { done++ })
			return failure
		})
		b.equal("the error", err, failure)
		b.equal("done once", done == 1, failure == nil)
	}
}

func TestNoStatementRunsAfterOneHasFailed(t *testing.T) {
	t.Parallel()
	b := newBench(t, t.TempDir(), Options{})
	err := b.write(t.Context(), func(tx *tx) error {
		b.equal("rows changed before", tx.exec(insertRule, "main", "first", 1), int64(1))
		tx.exec(`DELETE FROM missing`)
		b.equal("rows changed after", tx.exec(insertRule, "main", "second", 1), int64(0))
		b.equal("a later query finds a row", tx.exists(`SELECT 1`), false)
		return errors.New("a later error")
	})
	b.equal("the first error is returned", strings.Contains(err.Error(), "no such table"), true)
	b.equal("rules", b.count("allowlist"), 0)
}
