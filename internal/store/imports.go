package store

import (
	"context"
	"errors"
	"time"

	"chela/internal/core/transcript"
)

// ErrImportConflict refuses an ImportBatch whose transcript or session has changed since the importer read it.
var ErrImportConflict = errors.New("the session was used in chela meanwhile; try again")

// ImportNotes returns what earlier imports recorded about the things they carried over, by name.
func (s *Store) ImportNotes(ctx context.Context) (map[string]string, error) {
	notes := map[string]string{}
	return notes, s.reader(ctx).each(`SELECT name, value FROM imported`, nil, func(scan func(...any) error) error {
		var name, value string
		err := scan(&name, &value)
		notes[name] = value
		return err
	})
}

// SaveImportNotes records notes for later imports. A note with an empty value is removed.
func (s *Store) SaveImportNotes(ctx context.Context, notes map[string]string) error {
	return s.write(ctx, func(tx *tx) error {
		tx.saveImportNotes(notes)
		return nil
	})
}

func (tx *tx) saveImportNotes(notes map[string]string) {
	for name, value := range notes {
		if value == "" {
			tx.exec(`DELETE FROM imported WHERE name = ?`, name)
		} else {
			tx.exec(`INSERT OR REPLACE INTO imported VALUES (?, ?)`, name, value)
		}
	}
}

// TranscriptLength returns how many entries a transcript has, or ErrNotFound. It also finds one that is still
// being imported.
func (s *Store) TranscriptLength(ctx context.Context, transcriptID string) (int64, error) {
	return value[int64](s.reader(ctx), `SELECT last_seq FROM transcripts WHERE id = ?`, transcriptID)
}

// ImportBatch is the next part of a transcript that is imported over several commits. The transcript belongs
// to no session until a batch sets Key, so nobody sees half a conversation.
type ImportBatch struct {
	ID      string // the id of the transcript, which the first batch creates
	After   int64  // how many entries the earlier batches added
	Entries []transcript.Entry
	Notes   map[string]string // import notes, which are committed with the entries

	Created, Updated time.Time
	Key              string
	// Current makes this the session's current transcript. Replaces is the session as the importer saw it, or zero if it is new.
	Current  bool
	Replaces Session
	Archived time.Time
}

// ImportBatch commits a batch, or returns ErrImportConflict.
func (s *Store) ImportBatch(ctx context.Context, p ImportBatch) error {
	return s.write(ctx, func(tx *tx) error {
		tx.exec(`INSERT INTO transcripts (id, session_key, created_at) SELECT ?, '', ? WHERE ? = 0 ON CONFLICT (id) DO NOTHING`,
			p.ID, p.Created.UnixMilli(), p.After)
		var into Session
		if !tx.found(tx.row(`SELECT n FROM transcripts WHERE id = ? AND last_seq = ?`, p.ID, p.After).scan(&into.transcript)) {
			return ErrImportConflict
		}
		for _, e := range p.Entries {
			tx.appendEntry(into, "", e)
		}
		if p.Key != "" {
			tx.attachTranscript(into.transcript, p)
		}
		tx.saveImportNotes(p.Notes)
		tx.exec(`UPDATE sessions SET updated_at = max(updated_at, ?2) WHERE transcript = ?1 AND key = (SELECT session_key FROM transcripts WHERE n = ?1)`,
			into.transcript, p.Updated.UnixMilli())
		return nil
	})
}

func (tx *tx) attachTranscript(n int64, p ImportBatch) {
	tx.exec(`DELETE FROM sessions WHERE transcript = ?1 AND key = (SELECT session_key FROM transcripts WHERE n = ?1) AND key != ?2`, n, p.Key)
	tx.exec(`UPDATE transcripts SET session_key = ? WHERE n = ?`, p.Key, n)
	tx.markImported(n, p.Key)
	if !p.Current {
		tx.ensureSession(p.Key, "")
		return
	}
	if old := tx.sessionOrZero(p.Key); old.ID != p.Replaces.ID || old.Entries != p.Replaces.Entries {
		tx.check(ErrImportConflict)
	}
	var archived int64
	if !p.Archived.IsZero() {
		archived = p.Archived.UnixMilli()
	}
	tx.exec(`INSERT INTO sessions (key, transcript, updated_at, archived_at) VALUES (?1, ?2, ?3, ?4)
		ON CONFLICT (key) DO UPDATE SET transcript = ?2, updated_at = ?3`, p.Key, n, p.Updated.UnixMilli(), archived)
}
