package hub

import (
	"context"

	"chela/internal/chat/access"
	"chela/internal/chat/channel"
)

// refusalPrefix and an input's id are the outbox's key for the word that it was not accepted.
const refusalPrefix = "refused:"

// inputPrefix and a message's key are the id of its input.
func inputPrefix(platform, account string) string { return platform + ":" + account + ":" }

// LastHeard implements channel.Inbox.
func (r *receiver) LastHeard(ctx context.Context, limit int) (marks []channel.Mark, err error) {
	heard, err := r.hub.db.ChatCursors(ctx, inputPrefix(r.channel, r.id), limit)
	for _, h := range heard {
		marks = append(marks, channel.Mark{Chat: h.Chat.To, Thread: h.Chat.Thread, Key: h.Key})
	}
	return marks, err
}

// passedOver reports whether a message from a chat's history is to be left alone. It may have come
// before and not been accepted, and what its sender was told then, or not told, has to stay true.
func (t intake) passedOver(ctx context.Context) (bool, error) {
	if t.decision.Verdict == access.Pair || t.Chat.Kind == channel.Direct && t.Written.Before(t.pairing.Since) {
		return true, nil
	}
	if t.Chat.Kind != channel.Direct && !t.Addressed {
		if overheard, err := t.db.GroupHistoryReaches(ctx, t.sessionKey, t.Key); overheard || err != nil {
			return overheard, err
		}
	}
	return t.db.HasDelivery(ctx, refusalPrefix+t.inputID())
}
