package migrate

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// ledger records the digest that each item had when it was imported. A later migration compares both sides with that
// digest to tell which of them has changed.
type ledger struct {
	db      database
	scope   string // identifies the source folder, so that two installations do not update each other's items
	notes   map[string]string
	unsaved map[string]string
}

// ownMark is the prefix of a digest for an item that chela already had. It was not imported, so a migration never
// updates or removes it.
const ownMark = "="

func openLedger(ctx context.Context, db database, dir string) (*ledger, error) {
	notes, err := db.ImportNotes(ctx)
	return &ledger{db: db, scope: digest(dir)[:8] + " ", notes: notes, unsaved: map[string]string{}}, err
}

// digest hashes any value that encodes as JSON.
func digest(value any) string {
	data, _ := json.Marshal(value)
	return fmt.Sprintf("%.16x", sha256.Sum256(data))
}

// action is what a migration does with one item.
type action int

const (
	add       action = iota
	update           // OpenClaw's has changed, and chela's has not
	unchanged        // OpenClaw has nothing new, so chela's stays even if the user has changed it
	conflict         // both sides have changed, and chela's stays
)

func (v action) writes() bool { return v == add || v == update }

// item holds the digests of one thing in OpenClaw (theirs) and in chela (ours). ours is empty if chela does not have
// it.
type item struct{ name, theirs, ours string }

func (l *ledger) decide(it item) action {
	note := l.notes[l.scope+it.name]
	switch {
	case it.ours == it.theirs, strings.TrimPrefix(note, ownMark) == it.theirs:
		return unchanged
	case it.ours == "" && note == "":
		return add
	case it.ours == note:
		return update
	default:
		return conflict
	}
}

// record updates the ledger after an action has been carried out. If the process dies before that, the next migration
// finds both sides equal, and nothing is lost.
func (l *ledger) record(it item, v action) {
	switch note := l.notes[l.scope+it.name]; {
	case v.writes():
		l.set(it.name, it.theirs)
	case it.ours == it.theirs && note != it.theirs:
		l.set(it.name, ownMark+it.theirs)
	}
}

func (l *ledger) get(name string) string { return l.notes[l.scope+name] }

func (l *ledger) set(name, value string) {
	if name = l.scope + name; l.notes[name] != value {
		l.notes[name], l.unsaved[name] = value, value
	}
}

// missing lists the items that were imported under prefix and are not in seen. The names are returned without the
// prefix.
func (l *ledger) missing(prefix string, seen map[string]bool) (names []string) {
	for name, note := range l.notes {
		if rest, ok := strings.CutPrefix(name, l.scope+prefix); ok && note != "" && !seen[rest] && !strings.HasPrefix(note, ownMark) {
			names = append(names, rest)
		}
	}
	slices.Sort(names)
	return names
}

func (l *ledger) flush(ctx context.Context) error {
	if len(l.unsaved) == 0 {
		return nil
	}
	defer clear(l.unsaved)
	return l.db.SaveImportNotes(context.WithoutCancel(ctx), l.unsaved) // the work is done, so it must be recorded even after a cancellation
}

// importItem decides what to do with an item, calls write if it is to be imported, and counts it in the report under
// label.
func (m *migration) importItem(count *Count, label string, it item, write func() error) {
	v := m.ledger.decide(it)
	if v.writes() {
		if err := write(); err != nil {
			m.report.fail(label, err)
			return
		}
	}
	m.ledger.record(it, v)
	m.report.tally(count, v, label)
}
