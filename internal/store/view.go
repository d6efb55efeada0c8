package store

import (
	"context"
	"errors"

	"chela/internal/core/transcript"
)

// VisibleEntries returns the entries that requests are built from, for a run that has the given view.
func (s *Store) VisibleEntries(ctx context.Context, session Session, view transcript.View) ([]transcript.Entry, error) {
	entries, err := s.LiveEntries(ctx, session)
	if latest, _ := transcript.Live(entries); err == nil && latest != nil && !view.Uses(*latest) {
		var from int64
		if from, err = s.viewStart(ctx, session, view); err == nil {
			entries, err = s.Entries(ctx, session, from, noLimit)
		}
	}
	return view.Of(entries), err
}

// viewStart finds the first entry that the view's own latest compaction keeps.
func (s *Store) viewStart(ctx context.Context, session Session, view transcript.View) (from int64, err error) {
	const compactions = `SELECT body FROM entries WHERE transcript = ? AND body -> 'compaction' IS NOT NULL ORDER BY seq DESC`
	found := errors.New("found")
	err = s.reader(ctx).each(compactions, []any{session.transcript}, func(scan func(...any) error) error {
		var e transcript.Entry
		if err := scan(asJSON{&e}); err != nil || !view.Uses(e) {
			return err
		}
		from = min(e.Compaction.FirstKept, e.Seq)
		return found
	})
	if errors.Is(err, found) {
		err = nil
	}
	return from, err
}
