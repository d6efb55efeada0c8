package store

import "chela/internal/transcript"

// EntriesOfRun returns all that a run added to its transcript, whichever harness ran it.
func (s *Store) EntriesOfRun(r Record) ([]transcript.Entry, error) {
	return listJSON[transcript.Entry](s.reader(), `SELECT body FROM entries WHERE transcript = ? AND body ->> 'runId' = ? ORDER BY seq`,
		r.Session.transcript, r.ID)
}
