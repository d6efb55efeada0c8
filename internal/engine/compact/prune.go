package compact

import (
	"context"
	"slices"

	"chela/internal/core/llm"
	"chela/internal/core/transcript"
)

const (
	prunedResultBytes = 2000
	// Pruning loses detail, so it must save at least this many tokens and a fifth of the history.
	minPruneSavings = 4000
)

// Prune cuts down the long tool results of the turns before the last. It changes what earlier
// requests held, so it is for a moment when the provider's cache is lost anyway.
func (c *Compactor) Prune(ctx context.Context) error {
	entries := c.Log.Entries()
	for _, e := range slices.Backward(entries) {
		if !e.Is(llm.User) || e.Message.Synthetic || e.RunID == c.RunID {
			continue
		}
		trim := trimEntry(transcript.Trim{To: e.Seq, ResultBytes: prunedResultBytes})
		if before := estimate(entries); before-estimate(entries, trim) < max(minPruneSavings, before/5) {
			return nil
		}
		return c.Log.Add(ctx, trim)
	}
	return nil
}
