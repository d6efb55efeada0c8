package memory

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"chela/internal/core/llm"
	"chela/internal/core/transcript"
	"chela/internal/core/work"
	"chela/internal/store"
)

const (
	cursorKey   = "mark"
	entriesPage = 32 // entries can hold pictures, so few are read at a time
)

// conversationPath names a transcript in citations. A session has a new one after each reset.
func conversationPath(key, id string) string { return key + "@" + id }

// syncSessions indexes what the agent's sessions have gained since the last search.
func (s *Service) syncSessions(ctx context.Context, ix *index, agent string) error {
	var cursor store.ChangeCursor
	_ = json.Unmarshal([]byte(ix.meta(cursorKey)), &cursor) // with no saved cursor, every transcript is checked
	changes, err := s.conversations.ChangesSince(ctx, cursor)
	if err != nil {
		return err
	}
	present := map[string]bool{}
	for _, head := range changes.Transcripts {
		if work.AgentOf(head.Key) != agent {
			continue
		}
		if err := s.syncTranscript(ctx, ix, head); errors.Is(err, store.ErrNotFound) {
			continue // deleted just now
		} else if err != nil {
			return err
		}
		present[conversationPath(head.Key, head.ID)] = true
	}
	if changes.Complete {
		for _, name := range column[string](ix, `SELECT name FROM sources`) {
			if !present[name] {
				ix.remove(name)
			}
		}
	}
	if changes.Next == cursor {
		return nil
	}
	next, _ := json.Marshal(changes.Next) // cannot fail, because the cursor holds only numbers and a string
	ix.setMeta(cursorKey, string(next))
	return nil
}

// syncTranscript indexes the entries after the last one that was indexed. For a transcript, the source's stamp is
// the number of that entry, and its digest is the entry's id.
func (s *Service) syncTranscript(ctx context.Context, ix *index, head store.TranscriptHead) error {
	name := conversationPath(head.Key, head.ID)
	var done int64
	var lastID string
	ix.each(`SELECT CAST(stamp AS INTEGER), digest FROM sources WHERE name = ?`, []any{name}, []any{&done, &lastID}, func() {})
	if ix.err != nil || done == head.Entries && lastID == head.LastEntry {
		return ix.err
	}
	session, err := s.conversations.Transcript(ctx, head.ID)
	if err != nil {
		return err
	}
	last, err := s.conversations.Entries(ctx, session, done, done+1)
	if err == nil && done > 0 && (len(last) == 0 || last[0].ID != lastID) {
		ix.remove(name) // a restore or an import has replaced the earlier entries
		done = 0
	}
	for ; err == nil && done < head.Entries; done += entriesPage {
		if err = ctx.Err(); err == nil {
			err = s.addEntries(ctx, ix, session, done+1, min(done+entriesPage, head.Entries)+1)
		}
	}
	return err
}

func (s *Service) addEntries(ctx context.Context, ix *index, session store.Session, from, to int64) error {
	entries, err := s.conversations.Entries(ctx, session, from, to)
	if err != nil || len(entries) == 0 {
		return err
	}
	name := conversationPath(session.Key, session.ID)
	for _, e := range entries {
		for _, p := range split(s.messageText(e)) {
			p.first, p.last = int(e.Seq), int(e.Seq)
			ix.add(name, speaker(e), "", p)
		}
	}
	last := entries[len(entries)-1]
	ix.setSource(name, session.Key, strconv.AppendInt(nil, last.Seq, 10), last.ID)
	return ix.err
}

// messageText returns what the user or the assistant said in an entry. It leaves out tool results, reasoning and
// messages that chela wrote.
func (s *Service) messageText(e transcript.Entry) string {
	if !e.Is(llm.User) && !e.Is(llm.Assistant) || e.Message.Synthetic {
		return ""
	}
	return strings.TrimSpace(toLF(s.secrets.Mask(e.Message.Text())))
}

func speaker(e transcript.Entry) string {
	return string(e.Message.Role) + " on " + e.Time.UTC().Format(time.DateOnly)
}

// viewOf limits a search to the conversations that the caller may see, and excludes the turn in progress.
func (s *Service) viewOf(ctx context.Context, ix *index, scope Scope) (v view, err error) {
	set := func(query string, args ...any) map[int64]bool {
		ids, id := map[int64]bool{}, int64(0)
		ix.each(query, args, []any{&id}, func() { ids[id] = true })
		return ids
	}
	if !scope.Private {
		v.only = set(`SELECT id FROM sources CROSS JOIN passages ON source = name WHERE session = ? AND session != ''`, scope.SessionKey)
	}
	session, err := s.conversations.Session(ctx, scope.SessionKey)
	if err != nil {
		return v, store.IgnoreNotFound(err)
	}
	start, err := s.turnStart(ctx, session)
	if err != nil {
		return v, err
	}
	v.hidden = set(`SELECT id FROM passages WHERE source = ? AND first >= ?`, conversationPath(session.Key, session.ID), start)
	return v, nil
}

// turnStart returns the first entry of the turn in progress: what the last run has added since
// the assistant last finished a reply.
func (s *Service) turnStart(ctx context.Context, session store.Session) (int64, error) {
	run := ""
	for to := session.Entries + 1; to > 1; to -= entriesPage {
		entries, err := s.conversations.Entries(ctx, session, to-entriesPage, to)
		if err != nil {
			return 0, err
		}
		for _, e := range slices.Backward(entries) {
			if e.Seq == session.Entries {
				run = e.RunID
			}
			replied := e.Is(llm.Assistant) && !slices.ContainsFunc(e.Message.Content, func(b llm.Block) bool { return b.Type == llm.ToolCallBlock })
			if replied || e.RunID != run {
				return e.Seq + 1, nil
			}
		}
	}
	return 1, nil
}
