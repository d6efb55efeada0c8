package memory

import (
	"cmp"
	"context"

	"chela/internal/core/llm"
	"chela/internal/core/transcript"
	"chela/internal/store"
)

// isOwnersMessage reports whether an entry is a message that a run was given and that brought no untrusted text.
// Whatever the conversation held before, such a message was not written under its influence.
func isOwnersMessage(e transcript.Entry) bool {
	return e.Is(llm.User) && e.RunID != "" && e.Message.Untrusted == ""
}

// markOf returns the mark that an entry passes to whoever reads it, or "". What was said before the conversation's
// first untrusted text passes none, and neither do the owner's messages. If it is not known where that text began,
// as in an import, every entry passes the mark.
func markOf(session store.Session, seq int64, ownersMessage bool) string {
	if session.UntrustedFrom > 0 && (seq < session.UntrustedFrom || ownersMessage) {
		return ""
	}
	return session.Untrusted
}

// admitter returns the function that decides whether a passage is shown, and that records the mark which it passes
// on. Passages must be offered from best to worst.
//
// A mark limits what a session can do from then on, so an ordinary search does not bring one for a weak match. A
// passage with a mark is shown if it is the best, if the asker has a mark already, or if the asker chose to search
// conversations.
func (s *search) admitter(ctx context.Context, chosen bool) func(*candidate) bool {
	showAll := chosen || s.scope.SessionKey == ""
	if !showAll {
		asker, _ := s.conversations.Session(ctx, s.scope.SessionKey) // if this fails, less is shown
		showAll = asker.Untrusted != ""
	}
	known := map[string]store.Session{}
	return func(c *candidate) bool {
		if c.corpus != corpusSessions {
			return true
		}
		session, ok := known[c.source]
		if !ok {
			var err error
			if session, err = s.findConversation(ctx, s.scope, c.source); err != nil {
				session = store.Session{Untrusted: "a conversation that cannot be checked"}
			}
			known[c.source] = session
		}
		mark := markOf(session, int64(c.first), c.ownersMessage)
		if mark != "" && !showAll && s.found.untrusted == "" && len(s.found.Hits) > 0 {
			s.found.withheld++
			return false
		}
		s.found.untrusted = cmp.Or(s.found.untrusted, mark)
		return true
	}
}
