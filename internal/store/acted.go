package store

import (
	"context"

	"chela/internal/core/transcript"
)

// EntriesOfRun returns all that a run added to its transcript, whichever harness ran it.
func (s *Store) EntriesOfRun(ctx context.Context, r RunRecord) ([]transcript.Entry, error) {
	return listJSON[transcript.Entry](s.reader(ctx), `SELECT body FROM entries WHERE transcript = ? AND body ->> 'runId' = ? ORDER BY seq`,
		r.Session.transcript, r.ID)
}
