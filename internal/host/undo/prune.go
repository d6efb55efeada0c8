package undo

import (
	"context"
	"slices"
	"time"
)

// Forget deletes the record of a session's turns, and the copies that only they needed.
func (s *Store) Forget(ctx context.Context, sessionKey string) error {
	return s.remove(ctx, func(t *tx) int64 { return t.exec(`DELETE FROM turns WHERE session = ?`, sessionKey) })
}

// ForgetRuns is Forget for the turns of some runs.
func (s *Store) ForgetRuns(ctx context.Context, runs []string) error {
	return s.remove(ctx, func(t *tx) (removed int64) {
		for _, run := range runs {
			removed += t.exec(`DELETE FROM turns WHERE run = ?`, run)
		}
		return removed
	})
}

// Prune deletes the turns from before cutoff, and the folders that no command has worked in since.
func (s *Store) Prune(ctx context.Context, cutoff time.Time) error {
	return s.remove(ctx, func(t *tx) int64 {
		return t.exec(`DELETE FROM turns WHERE began_at < ?`, cutoff.UnixNano()) + t.exec(`DELETE FROM trees WHERE used_at < ?`, cutoff.UnixNano())
	})
}

func (s *Store) remove(ctx context.Context, rows func(*tx) int64) error {
	if !s.exists() {
		return nil
	}
	return s.transact(ctx, func(t *tx) error {
		if rows(t) > 0 {
			t.sweep()
		}
		return nil
	})
}

func (t *tx) usedBytes() int64 {
	return (t.number(`PRAGMA page_count`) - t.number(`PRAGMA freelist_count`)) * t.number(`PRAGMA page_size`)
}

// makeRoom reports whether need more bytes fit in the store. If they do not, it first deletes unused copies, and then
// the oldest turns and trees. It frees a tenth of the store more than is needed, so that it does not run on every call.
func (t *tx) makeRoom(limits Limits, need int64) bool {
	if t.usedBytes()+need <= limits.DiskBytes || need > limits.DiskBytes/2 {
		return t.usedBytes()+need <= limits.DiskBytes
	}
	inUse := slices.Clone(t.inUse)
	for _, c := range t.openCalls() {
		inUse = append(inUse, c.roots...)
	}
	type item struct {
		turn int64
		root string
	}
	var oldest []item
	var it item
	var at int64
	t.each(`SELECT id, '', began_at FROM turns WHERE id NOT IN (SELECT turn FROM calls) AND id != ? AND status IN ('done', 'undone')
		UNION ALL SELECT 0, root, used_at FROM trees ORDER BY 3`, []any{t.turn}, []any{&it.turn, &it.root, &at}, func() {
		if !slices.Contains(inUse, it.root) {
			oldest = append(oldest, it)
		}
	})
	for t.sweep(); t.err == nil && len(oldest) > 0 && t.usedBytes()+need > limits.DiskBytes/10*9; t.sweep() {
		n := (len(oldest) + 3) / 4
		for _, it := range oldest[:n] {
			t.exec(`DELETE FROM turns WHERE id = ?`, it.turn)
			t.exec(`DELETE FROM trees WHERE root = ?`, it.root)
		}
		oldest = oldest[n:]
	}
	return t.usedBytes()+need <= limits.DiskBytes
}

// sweep deletes the contents that nothing refers to.
func (t *tx) sweep() {
	used := map[digest]bool{}
	var text string
	var entries []entry
	t.each(`SELECT listing FROM listings`, nil, []any{&text}, func() {
		entries = listing(text).entries(entries[:0])
		for _, e := range entries {
			used[e.hash] = true
		}
	})
	t.each(`SELECT old FROM changes UNION ALL SELECT new FROM changes UNION ALL SELECT old FROM call_paths`, nil, []any{&text}, func() {
		used[decodeState(text).hash] = true
	})
	for _, hash := range t.texts(`SELECT DISTINCT hash FROM contents`) {
		var key digest
		if copy(key[:], hash); !used[key] {
			t.exec(`DELETE FROM contents WHERE hash = ?`, key[:])
		}
	}
}
