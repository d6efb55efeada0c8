package store

import (
	"errors"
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
