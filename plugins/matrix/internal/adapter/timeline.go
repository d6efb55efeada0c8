package adapter

import (
	"context"
	"slices"
	"time"

	"maunium.net/go/mautrix"
	"maunium.net/go/mautrix/event"
	"maunium.net/go/mautrix/id"

	"chela/internal/chat/link"
)

const (
	pageSize = 100
	// joinPages is how far back the invitation to a room is looked for.
	joinPages = 10
)

// fillGap handles the events that a limited timeline leaves out, oldest first.
func (r *receiver) fillGap(ctx context.Context, roomID id.RoomID, since string, timeline mautrix.SyncTimeline) error {
	for from := since; timeline.PrevBatch != ""; {
		page, err := r.api.Messages(ctx, roomID, from, timeline.PrevBatch, mautrix.DirectionForward, nil, pageSize)
		if err != nil {
			return err
		}
		r.inbox.Alive()
		if err := r.handleEvents(ctx, roomID, page.Chunk); err != nil || page.End == "" || page.End == from {
			return err
		}
		from = page.End
	}
	return nil
}

// sinceInvitation returns what the bot is to read of a room that it has just joined. People start to write as soon as
// they have invited it, so that counts, unless it is over a day old. What came before the invitation never does.
func (r *receiver) sinceInvitation(ctx context.Context, roomID id.RoomID, timeline mautrix.SyncTimeline) ([]*event.Event, error) {
	events, from := timeline.Events, timeline.PrevBatch
	for page := 0; ; page++ {
		fresh, complete := afterInvitation(events, r.me)
		if complete || from == "" || page == joinPages {
			return fresh, nil
		}
		earlier, err := r.api.Messages(ctx, roomID, from, "", mautrix.DirectionBackward, nil, pageSize)
		if err != nil {
			return fresh, r.skipOrRetry(ctx, roomID, err)
		}
		r.inbox.Alive()
		slices.Reverse(earlier.Chunk)
		events, from = append(earlier.Chunk, events...), earlier.End
	}
}

// afterInvitation cuts events, which are oldest first, at the bot's invitation. If they do not reach back that far, it
// cuts them at the bot's joining, and complete is false.
func afterInvitation(events []*event.Event, me id.UserID) (fresh []*event.Event, complete bool) {
	joinedAt := -1
	for i, e := range slices.Backward(events) {
		if e.Type != event.StateMember || e.GetStateKey() != me.String() {
			continue
		}
		switch now, before := membershipIn(&e.Content), membershipIn(e.Unsigned.PrevContent); {
		case now == event.MembershipJoin && before == event.MembershipJoin: // a new name or picture
		case now == event.MembershipJoin && before == event.MembershipInvite:
			joinedAt = i
		case now == event.MembershipInvite && joinedAt > i:
			waiting := slices.DeleteFunc(slices.Clone(events[i+1:joinedAt]), func(e *event.Event) bool {
				return time.Since(time.UnixMilli(e.Timestamp)) > link.CatchUpAge
			})
			return append(waiting, events[joinedAt:]...), true
		default:
			return events[max(i, joinedAt)+1:], true
		}
	}
	return events[joinedAt+1:], false
}
