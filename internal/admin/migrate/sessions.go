package migrate

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"chela/internal/core/llm"
	"chela/internal/core/transcript"
	"chela/internal/core/transcript/jsonl"
	"chela/internal/core/work"
	"chela/internal/store"
)

// These limit one commit, so that neither memory use nor a gateway's wait for the database grows with the size of a
// transcript.
const (
	partBytes   = 1 << 20
	partEntries = 2000
)

// transcriptRecord is the ledger's record of a transcript. It is committed together with the entries that it counts.
type transcriptRecord struct {
	ID      string // the transcript's id in chela
	Entries int64
	Digest  string // of those entries
	Scope   string

	// The remaining fields are set once the whole transcript has been imported.
	Key                   string
	Current               bool
	Stamp                 string
	Messages, Compactions int
}

// sessionImporter imports conversations. Their ledger records are not scoped to the source folder, since a transcript
// has the same id in every copy of it.
type sessionImporter struct {
	*migration
	byID map[string]transcriptRecord
}

const transcriptNote = "transcript "

func (m *migration) importSessions(ctx context.Context) error {
	s := sessionImporter{m, map[string]transcriptRecord{}}
	for name := range m.ledger.notes {
		if note := s.note(name); strings.HasPrefix(name, transcriptNote) {
			s.byID[note.ID] = note
		}
	}
	for _, agent := range m.agentFolders() {
		all, seen := s.conversations(agent), map[string]bool{}
		if len(all) > 0 && !m.configNotImported && !slices.Contains(m.cfg.AgentIDs(), strings.ToLower(agent)) {
			m.report.needsReview("the sessions of "+agent, "can be read, but go on only once the config has such an agent")
		}
		for _, c := range all {
			name := transcriptNote + agent + " " + cmp.Or(c.id, c.key)
			if seen[name] {
				continue // the same transcript is listed under a second key, as a job's last run is
			}
			seen[name] = true
			err := s.importTranscript(ctx, name, c)
			if errors.Is(err, store.ErrDiskFull) || errors.Is(err, store.ErrDamaged) || ctx.Err() != nil {
				return cmp.Or(ctx.Err(), err)
			}
			m.report.fail(c.label, err)
		}
	}
	return nil
}

func (s sessionImporter) note(name string) (note transcriptRecord) {
	_ = json.Unmarshal([]byte(s.ledger.notes[name]), &note) // a missing record gives the zero value
	return note
}

// errRewritten means that a transcript no longer begins with the entries that were imported from it.
var errRewritten = errors.New("rewound")

func (s sessionImporter) importTranscript(ctx context.Context, name string, c conversation) error {
	if err := work.CheckName(c.key); err != nil {
		return fmt.Errorf("its key cannot be used: %w", err)
	}
	note := s.note(name)
	length, err := s.db.TranscriptLength(ctx, note.ID)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	untouched, v := err == nil && length == note.Entries, unchanged
	misplaced := c.current && !strings.HasPrefix(work.NameOf(c.key), archivePrefix) && (!note.Current || strings.HasPrefix(work.NameOf(note.Key), archivePrefix))
	switch err = nil; {
	case note.Key == "":
		if v = add; !untouched {
			note = transcriptRecord{}
		}
		note, err = s.copy(ctx, name, c, note, true)
	case note.Stamp == c.version && (!untouched || !misplaced):
	case untouched:
		before := note.Entries
		if note, err = s.copy(ctx, name, c, note, misplaced); note.Entries != before || misplaced {
			v = update
		}
	default: // the conversation has been continued or deleted in chela
		if grown, err := s.hasGrown(ctx, c, note); err != nil {
			return err
		} else if grown {
			v = conflict
		}
	}
	if errors.Is(err, errRewritten) { // chela's transcripts only grow, so this becomes a new one; the old one stays readable by its id
		if v != add {
			v = update
		}
		note, err = s.copy(ctx, name, c, transcriptRecord{}, true)
	}
	if err != nil {
		return err
	}
	count := &s.report.Sessions
	if !c.current || strings.HasPrefix(work.NameOf(c.key), archivePrefix) {
		count = &s.report.Earlier
	}
	s.report.tally(count, v, "the session "+c.key)
	s.report.Messages, s.report.Compactions = s.report.Messages+note.Messages, s.report.Compactions+note.Compactions
	if c.current && work.NameOf(note.Key) == importedPrefix+work.NameOf(c.key) {
		s.report.needsReview("the session "+c.key, "has a conversation of chela's already, so OpenClaw's is at "+note.Key)
	}
	s.importSessionSettings(context.WithoutCancel(ctx), c, note.Key) // cancellation takes effect only between sessions
	return nil
}

func (s sessionImporter) hasGrown(ctx context.Context, c conversation, note transcriptRecord) (bool, error) {
	messages := 0
	_, err := jsonl.Stream(ctx, c.lines, func(e transcript.Entry) error {
		if e.Message != nil {
			messages++
		}
		return nil
	})
	return messages > note.Messages, err
}

// copy stores the entries of c that come after those that note counts. If place is set, it also attaches the
// transcript to a session.
func (s sessionImporter) copy(ctx context.Context, name string, c conversation, note transcriptRecord, place bool) (transcriptRecord, error) {
	if note.ID == "" {
		note.ID = c.id
		if _, err := s.db.TranscriptLength(ctx, c.id); err == nil || work.CheckName(c.id) != nil {
			note.ID = uuid.NewString()
		}
	}
	w := &batchWriter{sessionImporter: s, name: name, note: note, sum: sha256.New(), part: store.ImportBatch{ID: note.ID, After: note.Entries, Created: c.updated}}
	w.note.Scope, w.note.Stamp, w.note.Messages, w.note.Compactions = s.ledger.scope, "", 0, 0
	if c.version != "" {
		file, err := jsonl.Stream(ctx, c.lines, func(e transcript.Entry) error { return cmp.Or(ctx.Err(), w.add(ctx, e)) })
		if err != nil {
			return note, err
		}
		if n := len(file.Repairs); n > 0 {
			first := fmt.Sprintf("line %d: %s", file.Repairs[0].Line, file.Repairs[0].What)
			s.report.needsReview(c.label, first+strings.Repeat(fmt.Sprintf(" (and %d more)", n-1), min(n-1, 1)))
		}
	} else if note.Key != "" {
		return note, nil // its file is gone
	}
	if w.seen < note.Entries {
		return note, errRewritten
	}
	w.part.Updated, w.note.Stamp = cmp.Or(c.updated, w.newest, time.Now()), c.version
	if place {
		if err := s.chooseSession(ctx, c, &w.part); err != nil {
			return note, err
		}
		w.note.Key, w.note.Current = w.part.Key, w.part.Current
	}
	return w.note, w.commit(ctx)
}

// importedPrefix is added to the name of an imported session if chela already has a conversation under that name.
const importedPrefix = "openclaw:"

// chooseSession picks the session for an imported conversation. It reuses an existing session only if nothing in that
// was said in chela.
func (s sessionImporter) chooseSession(ctx context.Context, c conversation, part *store.ImportBatch) error {
	if part.Key = c.key; !c.current {
		return nil
	}
	for n := range 100 {
		old, err := s.db.Session(ctx, part.Key)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
		if note := s.byID[old.ID]; old.Entries == 0 || old.Entries == note.Entries && note.Scope == s.ledger.scope {
			part.Current, part.Replaces, part.Archived = true, old, c.archived
			return nil
		}
		part.Key = work.SessionKey(work.AgentOf(c.key), importedPrefix+work.NameOf(c.key)+strings.Repeat(fmt.Sprint(":", n+1), min(n, 1)))
	}
	return store.ErrExists
}

// batchWriter gathers a transcript's entries into commits.
type batchWriter struct {
	sessionImporter
	name   string
	note   transcriptRecord
	part   store.ImportBatch
	sum    hash.Hash
	seen   int64
	size   int
	newest time.Time
}

func (w *batchWriter) add(ctx context.Context, e transcript.Entry) error {
	// The digest leaves out ids, since the entries that a repair adds get new ids each time.
	said, size := "", len(e.Foreign)
	if m := e.Message; m != nil {
		said, size = string(m.Role)+m.ToolCallID+m.Text(), len(m.Details)
		for _, b := range m.Content {
			size += len(b.Text) + len(b.Thinking) + len(b.Data) + len(b.Arguments)
		}
		w.note.Messages++
		splitPreamble(m)
	} else if e.Compaction != nil && e.Compaction.Summary != "" {
		said, size = e.Compaction.Summary, len(e.Compaction.Summary)
		w.note.Compactions++
	}
	fmt.Fprintln(w.sum, len(said), said)
	if w.seen++; w.seen == 1 {
		w.part.Created = e.Time
	}
	if w.newest = e.Time; w.seen <= w.part.After {
		if w.seen == w.part.After && w.digest() != w.note.Digest {
			return errRewritten
		}
		return nil
	}
	if w.DryRun {
		e = transcript.Entry{ID: e.ID} // only the count matters
	}
	if w.part.Entries, w.size = append(w.part.Entries, e), w.size+size; w.size >= partBytes || len(w.part.Entries) >= partEntries {
		return w.commit(ctx)
	}
	return nil
}

func (w *batchWriter) digest() string { return fmt.Sprintf("%.16x", w.sum.Sum(nil)) }

func (w *batchWriter) commit(ctx context.Context) error {
	w.note.Entries, w.note.Digest = w.seen, w.digest()
	note, _ := json.Marshal(w.note) // it has only text and numbers
	w.part.Notes, w.part.Created = map[string]string{w.name: string(note)}, cmp.Or(w.part.Created, time.Now())
	if err := w.app.Sessions.ImportPart(ctx, w.part); err != nil {
		return err
	}
	w.byID[w.note.ID] = w.note
	w.part.After, w.part.Entries, w.size = w.seen, nil, 0
	return nil
}

// importSessionSettings imports the label, model, thinking level and queue mode that the user has set for one
// session.
func (s sessionImporter) importSessionSettings(ctx context.Context, c conversation, key string) {
	get := func(name string) string { return c.entry.Get(name).String() }
	theirs := store.Settings{Label: s.app.Secrets.Mask(get("label"))}
	if model := get("modelOverride"); model != "" && get("modelOverrideSource") != "auto" { // an automatic override is a fallback, not the user's choice
		theirs.Model = strings.TrimPrefix(get("providerOverride")+"/"+model, "/")
	}
	if level, err := llm.ParseThinking(get("thinkingLevel")); err == nil {
		theirs.Thinking = level
	}
	if mode, err := work.ParseQueueMode(get("queueMode")); err == nil && get("queueMode") != "" {
		theirs.Queue = mode
	}
	for _, limit := range []string{"sendPolicy", "execSecurity", "execAsk", "permissionMode", "toolOverrides"} {
		if !slices.Contains([]string{"", "allow", "full", "off", "{}"}, get(limit)) {
			s.report.skip(limit+" of the session "+key, "chela has no such limit for one session, so the agent's own settings hold there")
		}
	}
	if theirs == (store.Settings{}) && s.ledger.get("choices "+key) == "" || !c.current {
		return
	}
	session, err := s.db.Session(ctx, key)
	if err != nil {
		return // the user has deleted it
	}
	it := item{name: "choices " + key, theirs: digest(theirs)}
	if session.Settings != (store.Settings{}) {
		it.ours = digest(session.Settings)
	}
	s.importItem(new(Count), "the settings of the session "+key, it, func() error {
		_, err := s.db.UpdateSettings(ctx, key, func(settings *store.Settings) { *settings = theirs })
		return err
	})
}
