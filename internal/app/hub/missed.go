package hub

import (
	"context"

	"chela/internal/chat/access"
	"chela/internal/chat/channel"
)

// refusalPrefix followed by an input's id is the outbox key of the notice that the input was refused.
const refusalPrefix = "refused:"

// inputPrefix followed by a message's key is the id of its input.
func inputPrefix(platform, account string) string { return platform + ":" + account + ":" }

// Cursors implements channel.Inbox.
func (r *receiver) Cursors(ctx context.Context, limit int) (cursors []channel.Cursor, err error) {
	stored, err := r.hub.db.ChatCursors(ctx, inputPrefix(r.channel, r.id), limit)
	for _, h := range stored {
		cursors = append(cursors, channel.Cursor{Chat: h.Chat.To, Thread: h.Chat.Thread, Key: h.Key})
	}
	return cursors, err
}

// skipFromHistory reports whether to skip a message that was read from a chat's history. The message may have arrived
// before and been refused, ignored or kept only as context, and that outcome must not change now.
func (t incoming) skipFromHistory(ctx context.Context) (bool, error) {
	if t.decision.Verdict == access.Pair || t.Chat.Kind == channel.Direct && t.Written.Before(t.pairing.Since) {
		return true, nil
	}
	if t.Chat.Kind != channel.Direct && !t.Addressed {
		if history, err := t.db.GroupHistoryReaches(ctx, t.sessionKey, t.Key); history || err != nil {
			return history, err
		}
	}
	return t.db.HasDelivery(ctx, refusalPrefix+t.inputID())
}
