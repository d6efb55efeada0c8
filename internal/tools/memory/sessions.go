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
	// newSubjectAfter is the pause after which a message is no longer read together with the one before it.
	newSubjectAfter = 6 * time.Hour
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
	heads := slices.DeleteFunc(changes.Transcripts, func(head store.TranscriptHead) bool { return work.AgentOf(head.Key) != agent })
	if changes.Complete {
		present := map[string]bool{}
		for _, head := range heads {
			present[conversationPath(head.Key, head.ID)] = true
		}
		for _, name := range column[string](ix, `SELECT name FROM sources`) {
			if !present[name] {
				ix.remove(name)
			}
		}
	}
	for _, head := range heads {
		if err := s.syncTranscript(ctx, ix, head); errors.Is(err, store.ErrNotFound) {
			ix.remove(conversationPath(head.Key, head.ID)) // deleted just now
		} else if err != nil || ix.behind {
			return err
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
	for ; err == nil && done < head.Entries && !ix.outOfTime(); done += entriesPage {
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
	next, before := 0, int64(0)
	ix.each(`SELECT position + 1, time FROM passages WHERE source = ? ORDER BY position DESC LIMIT 1`, []any{name}, []any{&next, &before}, func() {})
	for _, e := range entries {
		passages := split(s.messageText(e))
		if len(passages) == 0 {
			continue
		}
		o := origin{name, e.Time.UnixMilli(), string(e.Message.Role), isOwnersMessage(e), hiddenFromGroup(session.Key, e)}
		if o.time-before > newSubjectAfter.Milliseconds() && e.Is(llm.User) {
			next += reach
		}
		start := next - passages[0].position
		for _, p := range passages {
			p.first, p.last, p.day, p.position = int(e.Seq), int(e.Seq), "", start+p.position
			ix.add(o, "", p)
			next, before = p.position+1, o.time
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

// hiddenFromGroup reports whether an entry of a group's session is kept from the runs that answer in the group. That
// is so if the owner wrote in that session from elsewhere, such as the web app.
func hiddenFromGroup(key string, e transcript.Entry) bool {
	if !work.Shared(key) {
		return false
	}
	_, visible := transcript.NewView(key, "", work.Mixed).Entry(e)
	return !visible
}

// viewOf limits a search to the conversations that the caller may see, and excludes the turn in progress.
func (s *Service) viewOf(ctx context.Context, ix *index, scope Scope) (v view, err error) {
	if !scope.Private {
		v.only = setOf(ix.ids(`SELECT group_concat(id) FROM sources CROSS JOIN passages ON source = name
			WHERE session = ? AND session != '' AND (? OR NOT private)`, scope.SessionKey, scope.Audience == work.Owner))
	}
	session, err := s.conversations.Session(ctx, scope.SessionKey)
	if err != nil {
		return v, store.IgnoreNotFound(err)
	}
	start, err := s.turnStart(ctx, session)
	if err != nil {
		return v, err
	}
	v.hidden = setOf(ix.ids(`SELECT group_concat(id) FROM passages WHERE source = ?1 AND position >
		coalesce((SELECT position FROM passages WHERE source = ?1 AND first < ?2 ORDER BY position DESC LIMIT 1), -1)`,
		conversationPath(session.Key, session.ID), start))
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
