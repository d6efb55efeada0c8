package store

import (
	"context"
	"slices"

	"chela/internal/base/texts"
	"chela/internal/core/document"
	"chela/internal/core/llm"
	"chela/internal/core/transcript"
)

// appendEntry adds e to the end of a session's transcript, and updates the transcript's title, counters and
// usage.
func (tx *tx) appendEntry(session Session, runID string, e transcript.Entry) transcript.Entry {
	const titleBytes = 80
	title := ""
	if e.Is(llm.User) && !e.Message.Synthetic {
		title = texts.Line(document.Caption(e.Message.Content), titleBytes)
	}
	e.RunID = runID
	tx.check(tx.row(`UPDATE transcripts SET last_seq = last_seq + 1, title = iif(title = '', ?, title) WHERE n = ? RETURNING last_seq`,
		title, session.transcript).scan(&e.Seq))
	tx.exec(`INSERT INTO entries (transcript, seq, body) VALUES (?, ?, ?)`, session.transcript, e.Seq, asJSON{e})
	if source := untrustedSource(e); source != "" {
		tx.mark(session, source)
	}
	switch {
	case e.Compaction != nil:
		tx.exec(`UPDATE transcripts SET live_from = ?, context_tokens = ?, compactions = compactions + 1 WHERE n = ?`,
			min(e.Compaction.FirstKept, e.Seq), e.Compaction.TokensAfter, session.transcript)
	case e.Is(llm.Assistant) && e.Message.Usage.Prompt() > 0:
		m, u := e.Message, e.Message.Usage
		tx.exec(`UPDATE transcripts SET provider = ?, model = ?, context_tokens = ? WHERE n = ?`,
			m.Provider, m.Model, u.Prompt()+u.Output, session.transcript)
		if runID == "" { // an imported reply; a run's calls are counted as they are recorded
			tx.addToTranscript(session, u)
		}
	}
	tx.exec(`UPDATE sessions SET updated_at = ? WHERE key = ?`, now(), session.Key)
	return e
}

// syntheticEntry returns a message to the model that chela has written, and not the user.
func syntheticEntry(text string) transcript.Entry {
	m := llm.UserText(text)
	m.Synthetic = true
	return transcript.Of(m)
}

// Entries returns the entries of a session's transcript whose sequence numbers are at least from and less than
// to.
func (s *Store) Entries(ctx context.Context, session Session, from, to int64) ([]transcript.Entry, error) {
	const few = 8
	q := s.reader(ctx)
	if min(to, session.Entries+1)-from <= few {
		q = s.shortRead(ctx)
	}
	return listJSON[transcript.Entry](q,
		`SELECT body FROM entries WHERE transcript = ? AND seq >= ? AND seq < ? ORDER BY seq`, session.transcript, from, to)
}

// LiveEntries returns the entries that have not been compacted away, from which requests are built. They are
// shared with the cache, so the caller must not change what they point to.
func (s *Store) LiveEntries(ctx context.Context, session Session) ([]transcript.Entry, error) {
	known := s.cache.take(session.transcript, session.liveFrom)
	added, err := s.Entries(ctx, session, session.liveFrom+int64(len(known)), noLimit)
	if err != nil {
		return nil, err
	}
	live := slices.Clip(slices.Concat(known, added))
	s.cache.put(session.transcript, live)
	return live, nil
}

// VisibleEntries is LiveEntries for a run that may see only some entries, such as a guest's in a group.
func (s *Store) VisibleEntries(ctx context.Context, session Session, view transcript.View) ([]transcript.Entry, error) {
	entries, err := s.LiveEntries(ctx, session)
	if latest, _ := transcript.Live(entries); err == nil && latest != nil && !view.Uses(*latest) {
		var from int64
		if from, err = s.viewStart(ctx, session, view); err == nil {
			entries, err = s.Entries(ctx, session, from, noLimit)
		}
	}
	return view.Filter(entries), err
}

// viewStart returns the first entry that is kept by the latest compaction which applies to the view.
func (s *Store) viewStart(ctx context.Context, session Session, view transcript.View) (from int64, err error) {
	const compactions = `SELECT body FROM entries WHERE transcript = ? AND body -> 'compaction' IS NOT NULL ORDER BY seq DESC`
	err = s.reader(ctx).each(compactions, []any{session.transcript}, func(scan func(...any) error) error {
		var e transcript.Entry
		if err := scan(asJSON{&e}); err != nil || !view.Uses(e) {
			return err
		}
		from = min(e.Compaction.FirstKept, e.Seq)
		return errEnoughRows
	})
	return from, err
}
