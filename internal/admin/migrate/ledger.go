package migrate

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// ledger remembers the digest of each thing as it was carried. Against that, a later move can tell
// which side has changed it.
type ledger struct {
	db      database
	scope   string // stands for the source folder, so that two installations do not update each other's things
	notes   map[string]string
	unsaved map[string]string
}

// ownMark is in front of a digest that chela had by itself, and so is the user's to change.
const ownMark = "="

func openLedger(ctx context.Context, db database, dir string) (*ledger, error) {
	notes, err := db.ImportNotes(ctx)
	return &ledger{db: db, scope: digest(dir)[:8] + " ", notes: notes, unsaved: map[string]string{}}, err
}

// digest stands for any value that encodes as JSON.
func digest(value any) string {
	data, _ := json.Marshal(value)
	return fmt.Sprintf("%.16x", sha256.Sum256(data))
}

// verdict is what becomes of one thing.
type verdict int

const (
	add      verdict = iota
	update           // OpenClaw's has changed, and chela's has not
	present          // there is nothing new, whatever the user has done with it since
	conflict         // both have their own; chela's stays
)

func (v verdict) writes() bool { return v == add || v == update }

// item is one thing on both sides, as digests. ours is empty if chela lacks it.
type item struct{ name, theirs, ours string }

func (l *ledger) judge(it item) verdict {
	note := l.notes[l.scope+it.name]
	switch {
	case it.ours == it.theirs, strings.TrimPrefix(note, ownMark) == it.theirs:
		return present
	case it.ours == "" && note == "":
		return add
	case it.ours == note:
		return update
	default:
		return conflict
	}
}

// record is for when a verdict has been carried out. Should the process die first, the next move
// finds both sides equal, and loses nothing.
func (l *ledger) record(it item, v verdict) {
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

// gone lists what was carried under a prefix, less the prefix, and is not among the names in seen.
func (l *ledger) gone(prefix string, seen map[string]bool) (names []string) {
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
	return l.db.SaveImportNotes(context.WithoutCancel(ctx), l.unsaved) // what they note has been done
}

// carry judges a thing, has write carry it if it should be, and accounts for it as label.
func (m *mover) carry(count *Count, label string, it item, write func() error) {
	v := m.ledger.judge(it)
	if v.writes() {
		if err := write(); err != nil {
			m.report.fail(label, err)
			return
		}
	}
	m.ledger.record(it, v)
	m.report.tally(count, v, label)
}
