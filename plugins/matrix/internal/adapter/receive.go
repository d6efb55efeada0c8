package adapter

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"time"

	"maunium.net/go/mautrix"
	"maunium.net/go/mautrix/event"
	"maunium.net/go/mautrix/id"

	"chela/internal/chat/channel"
	"chela/internal/chat/link"
)

const (
	pollTime   = 25 * time.Second
	syncFilter = `{"presence":{"types":[]},"account_data":{"types":[]},"room":{"ephemeral":{"types":[]},"account_data":{"types":[]},` +
		`"state":{"lazy_load_members":true},"timeline":{"limit":50}}}`
)

// receiver is one call of Receive.
type receiver struct {
	*connection
	inbox    channel.Inbox
	failures *int
	// listed and joinable are the rooms under groups and in autoJoinAllowlist, with their aliases resolved.
	listed, joinable []id.RoomID
	// postponed says when an invitation is next looked at.
	postponed map[id.RoomID]time.Time
}

// Receive implements channel.Adapter.
func (a *adapter) Receive(ctx context.Context, inbox channel.Inbox) error {
	return a.use(ctx, func(c *connection) error {
		defer c.rooms.Clear()
		defer c.receiving.Store(false)
		r := &receiver{connection: c, inbox: inbox, failures: &a.failures, postponed: map[id.RoomID]time.Time{}}
		if c.keys != nil {
			if err := c.keys.crossSign(ctx, a.account.recoveryKey); err != nil && ctx.Err() == nil {
				inbox.Log("the bot's device is not verified, so some apps will warn of it or keep their keys from it", "error", classify(err).Error())
			}
		}
		if err := r.resolveListedRooms(ctx); err != nil {
			return err
		}
		return r.run(ctx)
	})
}

func (r *receiver) run(ctx context.Context) error {
	since, err := r.store.fact(ctx, syncToken)
	if err != nil {
		return err
	}
	for wait := time.Duration(0); ; wait = pollTime {
		batch, err := r.api.FullSyncRequest(ctx, mautrix.ReqSync{Since: since, Timeout: int(wait.Milliseconds()), FilterID: syncFilter})
		if since != "" && statusOf(err) == http.StatusBadRequest && refused(err) {
			r.inbox.Log("the homeserver no longer knows where the bot had read to, so what was written meanwhile is not answered", "error", err.Error())
			since = ""
			continue
		}
		if err != nil {
			return err
		}
		if batch == nil || batch.NextBatch == "" {
			return errors.New("the homeserver's answer has no sync token")
		}
		if err := r.handleBatch(ctx, batch, since); err != nil {
			return err
		}
		// The next request tells the homeserver that it may forget this batch's keys, so it has to follow the commit.
		if batch.NextBatch != since {
			if err := r.store.finishBatch(ctx, batch.NextBatch, slices.Collect(maps.Keys(batch.Rooms.Join))); err != nil {
				return err
			}
		}
		since, *r.failures = batch.NextBatch, 0
		r.receiving.Store(true)
		r.inbox.Alive()
		if err := r.answerInvitations(ctx); err != nil {
			return err
		}
	}
}

// handleBatch is harmless to repeat, which happens if the process ends before the batch's token is stored.
func (r *receiver) handleBatch(ctx context.Context, batch *mautrix.RespSync, since string) error {
	for roomID, joined := range batch.Rooms.Join {
		if joined.Timeline.Limited || len(joined.State.Events) > 0 || slices.ContainsFunc(joined.Timeline.Events, isState) {
			r.rooms.Delete(roomID)
		}
	}
	if r.keys != nil {
		if err := r.keys.handleBatch(ctx, batch, since == ""); err != nil {
			return err
		}
		if err := r.retryUndecrypted(ctx, len(batch.ToDevice.Events) > 0 || !r.receiving.Load()); err != nil {
			return err
		}
	}
	for roomID := range batch.Rooms.Leave {
		if err := r.forgetRoom(ctx, roomID); err != nil {
			return err
		}
	}
	for roomID, invited := range batch.Rooms.Invite {
		if err := r.noteInvitation(ctx, roomID, invited); err != nil {
			return err
		}
	}
	if since == "" { // all that the first batch holds is history
		return nil
	}
	for _, roomID := range slices.Sorted(maps.Keys(batch.Rooms.Join)) {
		if err := r.skipOrRetry(ctx, roomID, r.handleRoom(ctx, roomID, batch.Rooms.Join[roomID], since)); err != nil {
			return err
		}
	}
	return nil
}

func isState(e *event.Event) bool { return e.StateKey != nil }

func (r *receiver) handleRoom(ctx context.Context, roomID id.RoomID, joined *mautrix.SyncJoinedRoom, since string) error {
	known, err := r.store.isJoined(ctx, roomID)
	if err != nil {
		return err
	}
	events := joined.Timeline.Events
	switch {
	case !known:
		if err = r.takeOverFromPredecessor(ctx, roomID); err == nil {
			events, err = r.sinceInvitation(ctx, roomID, joined.Timeline)
		}
	case joined.Timeline.Limited:
		err = r.skipOrRetry(ctx, roomID, r.fillGap(ctx, roomID, since, joined.Timeline))
	}
	if err != nil {
		return err
	}
	if err := r.handleEvents(ctx, roomID, events); err != nil {
		return err
	}
	if slices.ContainsFunc(slices.Concat(joined.State.Events, joined.Timeline.Events), func(e *event.Event) bool { return e.Type == event.StateTombstone }) {
		return r.followUpgrade(ctx, roomID)
	}
	return nil
}

// skipOrRetry keeps a room that the homeserver cannot serve from holding up all others for ever. It returns every error
// that is not the homeserver's answer about that room.
func (r *receiver) skipOrRetry(ctx context.Context, roomID id.RoomID, err error) error {
	if !refused(err) && statusOf(err) < http.StatusInternalServerError {
		return err
	}
	if err := link.SkipOrRetry(ctx, r.inbox, roomID.String(), classify(err), r.failures); err != nil {
		return errors.New(err.Error()) // without its cause, so that no caller counts it again
	}
	return nil
}

// room returns a room's state, which is at least as new as the batch.
func (r *receiver) room(ctx context.Context, roomID id.RoomID) (*room, error) {
	if cached := r.rooms.get(roomID); cached != nil {
		return cached, nil
	}
	fetched, err := r.fetchRoom(ctx, roomID)
	if err == nil {
		r.rooms.Store(roomID, fetched)
	}
	return fetched, err
}

func (r *receiver) forgetRoom(ctx context.Context, roomID id.RoomID) error {
	r.rooms.Delete(roomID)
	return errors.Join(
		r.store.exec(ctx, `UPDATE rooms SET joined = 0, peer = '', recipients = '{}' WHERE id = ?`, roomID),
		r.store.exec(ctx, `DELETE FROM undecrypted WHERE room = ?`, roomID),
		r.dropInvitation(ctx, roomID))
}
