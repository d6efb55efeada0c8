package store

import (
	"cmp"
	"context"
	"strings"

	"chela/internal/base/texts"
	"chela/internal/core/transcript"
	"chela/internal/core/work"
)

// jsonColumn is a column that holds JSON, which SQLite's own check does not validate. target returns a value
// to decode it into.
type jsonColumn struct {
	table, name string
	target      func() any
}

func jsonColumns() []jsonColumn {
	return []jsonColumn{
		{"sessions", "settings", func() any { return new(Settings) }},
		{"transcripts", "prefix", func() any { return &new(Session).Prefix }},
		{"entries", "body", func() any { return new(transcript.Entry) }},
		{"inputs", "envelope", func() any { return new(work.Input) }},
		{"inputs", "message", func() any { return new(inputBody) }},
		{"runs", "input", func() any { return new(work.Input) }},
		{"runs", "outcome", func() any { return new(work.Outcome) }},
		{"model_calls", "body", func() any { return new(work.ModelCall) }},
		{"outbox", "chat", func() any { return new(work.Route) }},
		{"outbox", "body", func() any { return new(work.Outgoing) }},
		{"jobs", "body", func() any { return new(map[string]any) }},
		{"job_runs", "body", func() any { return new(map[string]any) }},
		{"heartbeats", "body", func() any { return new(map[string]any) }},
		{"previews", "chat", func() any { return new(work.Route) }},
	}
}

// ValidValue reports whether a value that was read from a column of a table can be decoded.
func ValidValue(table, column string, value any) bool {
	for _, c := range jsonColumns() {
		if c.table == table && c.name == column {
			return asJSON{c.target()}.Scan(value) == nil
		}
	}
	return true
}

// unevenTranscripts selects the transcripts whose entries are not numbered from 1 to last_seq.
const unevenTranscripts = `SELECT n FROM transcripts t
	WHERE (last_seq, last_seq) != (SELECT count(*), coalesce(max(seq), 0) FROM entries WHERE transcript = t.n)
		OR live_from > max(last_seq, 1)`

// CheckCopy opens the database in dir, which upgrades it, and checks it.
func CheckCopy(ctx context.Context, dir string) (Contents, error) {
	s, err := open(ctx, dir, Options{})
	if err != nil {
		return Contents{}, err
	}
	contents, err := s.Check(ctx)
	return contents, cmp.Or(err, s.Close())
}

// Check reads the whole database, and returns ErrDamaged if anything is wrong with it.
func (s *Store) Check(ctx context.Context) (c Contents, err error) {
	q := s.reader(ctx)
	for _, query := range []string{
		`SELECT integrity_check FROM pragma_integrity_check WHERE integrity_check != 'ok'`,
		`SELECT 'a transcript has gaps' FROM (` + unevenTranscripts + `)`,
		`SELECT 'a session has no transcript' FROM sessions WHERE transcript NOT IN (SELECT n FROM transcripts)`,
		`SELECT 'a message has no run' FROM inputs WHERE run_id IS NOT NULL AND run_id NOT IN (SELECT id FROM runs)`,
	} {
		var problem string
		if err := q.row(query).scan(&problem); err == nil {
			problem = strings.TrimPrefix(problem, "*** in database main ***\n")
			return c, damaged(texts.Line(problem, 200))
		} else if IgnoreNotFound(err) != nil {
			return c, err
		}
	}
	for _, column := range jsonColumns() {
		err := q.each(`SELECT `+column.name+` FROM `+column.table, nil, func(scan func(...any) error) error {
			return scan(asJSON{column.target()})
		})
		if err != nil {
			return c, err
		}
	}
	err = q.row(`SELECT (SELECT count(*) FROM sessions), (SELECT count(*) FROM entries)`).scan(&c.Sessions, &c.Entries)
	return c, err
}
