package store

import (
	"context"
	"crypto/sha256"
	"strings"

	"chela/internal/core/llm"
	"chela/internal/core/transcript"
	"chela/internal/core/work"
)

// Mark records that a transcript holds untrusted text from source. The first source stays. An entry whose message is
// untrusted marks its transcript by itself, in the commit that appends it.
func (s *Store) Mark(ctx context.Context, transcriptID, source string) error {
	return s.exec(ctx, `UPDATE transcripts SET untrusted = ?, untrusted_from = last_seq WHERE id = ? AND untrusted = ''`, source, transcriptID)
}

func (tx *tx) mark(session Session, source string) {
	tx.exec(`UPDATE transcripts SET untrusted = ?, untrusted_from = last_seq WHERE n = ? AND untrusted = ''`, source, session.transcript)
}

// LiftMark takes the mark off a session's current transcript.
func (s *Store) LiftMark(ctx context.Context, key string) error {
	return s.exec(ctx, `UPDATE transcripts SET untrusted = '' WHERE n = (SELECT transcript FROM sessions WHERE key = ?)`, key)
}

// MarkedSessions lists the sessions that are marked and not archived, the most recently used first.
func (s *Store) MarkedSessions(ctx context.Context) ([]Session, error) {
	return listSessions(s.reader(ctx), currentSessions+`WHERE t.untrusted != '' AND s.archived_at = 0 ORDER BY s.updated_at DESC`)
}

// untrustedSource says where an entry's untrusted text came from, or returns "" if it has none. An entry that no run
// made was written by another program, which has its own signs for such text.
func untrustedSource(e transcript.Entry) string {
	switch m := e.Message; {
	case m == nil:
		return ""
	case m.Untrusted != "" || e.RunID != "" || m.Role == llm.Assistant:
		return m.Untrusted
	case strings.Contains(m.Text(), "<<<UNTRUSTED "), strings.Contains(m.Text(), "EXTERNAL_UNTRUSTED_CONTENT"):
		return work.FromElsewhere
	}
	return ""
}

// markImported marks an imported transcript if other people could write in its session. Its entries do not say who
// wrote them.
func (tx *tx) markImported(n int64, key string) {
	if work.DefaultAudience(key) != work.Owner {
		tx.exec(`UPDATE transcripts SET untrusted = iif(untrusted = '', ?, untrusted), untrusted_from = 0 WHERE n = ? AND last_seq > 0`, work.FromGuest, n)
	}
}

// addressDigest is what the store keeps of an address, so that the table tells nobody which pages were read.
func addressDigest(address string) []byte {
	sum := sha256.Sum256([]byte(address))
	return sum[:16]
}

// AddGivenAddresses records web addresses that reached a session from outside, and that no model composed.
func (s *Store) AddGivenAddresses(ctx context.Context, sessionKey string, addresses []string) error {
	return s.write(ctx, func(tx *tx) error {
		tx.addGivenAddresses(sessionKey, addresses)
		return nil
	})
}

func (tx *tx) addGivenAddresses(sessionKey string, addresses []string) {
	for _, address := range addresses {
		tx.exec(`INSERT OR REPLACE INTO given_addresses VALUES (?, ?, ?)`, addressDigest(address), sessionKey, now())
	}
}

// IsGivenAddress reports whether any session has been given an address.
func (s *Store) IsGivenAddress(ctx context.Context, address string) (bool, error) {
	return value[bool](s.shortRead(ctx), `SELECT EXISTS (SELECT 1 FROM given_addresses WHERE digest = ?)`, addressDigest(address))
}

// MarkedNote is a memory file that a marked session has written to.
type MarkedNote struct {
	Path   string `json:"path"`
	Source string `json:"source"` // of that session's untrusted text
}

// MarkNote records that a marked session writes to a memory file.
func (s *Store) MarkNote(ctx context.Context, n MarkedNote) error {
	return s.exec(ctx, `INSERT OR IGNORE INTO marked_notes VALUES (?, ?)`, n.Path, n.Source)
}

// LiftNoteMark undoes MarkNote.
func (s *Store) LiftNoteMark(ctx context.Context, path string) error {
	return s.exec(ctx, `DELETE FROM marked_notes WHERE path = ?`, path)
}

// MarkedNotes lists the memory files that marked sessions have written to.
func (s *Store) MarkedNotes(ctx context.Context) ([]MarkedNote, error) {
	return collect(s.shortRead(ctx), `SELECT path, source FROM marked_notes`, nil, func(n *MarkedNote) []any { return []any{&n.Path, &n.Source} })
}
