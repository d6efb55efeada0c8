package store

import (
	"strings"

	"chela/internal/core/llm"
	"chela/internal/core/transcript"
)

// appendHistory takes the conversation that an API client sent with its message, and appends the part that the
// session does not have yet.
func (tx *tx) appendHistory(session Session, view transcript.View, history []llm.Message) (entries []transcript.Entry) {
	if len(history) == 0 {
		return nil
	}
	for _, m := range history[tx.knownHistory(session, history):] {
		entries = append(entries, tx.appendEntry(session, "", view.Mark(transcript.Of(m))))
	}
	return entries
}

// knownHistory returns how many messages at the start of history the session already has: those up to its
// latest matching user message, and the replies to that. Replies are not compared, because clients alter them.
func (tx *tx) knownHistory(session Session, history []llm.Message) (known int) {
	places := map[string]int{}
	for i, m := range history {
		if m.Role == llm.User {
			places[strings.TrimSpace(m.Text())] = i + 1
		}
	}
	const lookBack = 2000 // more entries than a turn makes; every other write waits while they are read
	err := tx.each(`SELECT body FROM entries WHERE transcript = ? ORDER BY seq DESC LIMIT ?`, []any{session.transcript, lookBack}, func(scan func(...any) error) error {
		var e transcript.Entry
		if err := scan(asJSON{&e}); err != nil || e.Message == nil {
			return err
		}
		text := strings.TrimSpace(e.Message.Text())
		if e.Is(llm.User) {
			known = places[text]
		} else if len(places) == 0 && text == strings.TrimSpace(history[len(history)-1].Text()) {
			known = len(history) // the client sends back nothing but replies
		}
		if known > 0 {
			return errEnoughRows
		}
		return nil
	})
	tx.check(err)
	for known > 0 && known < len(history) && history[known].Role != llm.User {
		known++
	}
	return known
}
