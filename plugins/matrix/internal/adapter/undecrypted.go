package adapter

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"maunium.net/go/mautrix/event"
	"maunium.net/go/mautrix/id"

	"chela/internal/chat/channel"
	"chela/internal/chat/link"
)

const (
	// reportAfter is how long a key may be missing before the sender is told.
	reportAfter = 20 * time.Second
	// maxUndecrypted is how many events of one room wait for their keys.
	maxUndecrypted = 200

	unreadable = "[An encrypted message came that cannot be read, because the sender's app has not shared its key. " +
		"It will arrive here if the key does. Sending it again usually helps.]"
)

// held is an event that waits for its key.
type held struct {
	event    string
	stored   int64
	reported bool
}

// holdUndecrypted stores an event whose key is missing, so that the sync token can move past it, and asks for the key.
func (r *receiver) holdUndecrypted(ctx context.Context, e *event.Event, cause error) error {
	r.inbox.Log("a message cannot be decrypted yet", "room", e.RoomID.String(), "sender", e.Sender.String(), "error", cause.Error())
	if errors.Is(cause, errEncryptionOff) {
		return nil
	}
	data, err := json.Marshal(&event.Event{ID: e.ID, RoomID: e.RoomID, Sender: e.Sender, Type: e.Type, Timestamp: e.Timestamp, Content: event.Content{VeryRaw: e.Content.VeryRaw}})
	if err != nil {
		return err
	}
	err = r.store.exec(ctx, `INSERT OR IGNORE INTO undecrypted (id, room, event, stored) VALUES (?1, ?2, ?3, ?4);
		DELETE FROM undecrypted WHERE rowid IN (SELECT rowid FROM undecrypted WHERE room = ?2 ORDER BY rowid DESC LIMIT -1 OFFSET ?5)`,
		e.ID, e.RoomID, string(data), time.Now().UnixMilli(), maxUndecrypted)
	if err == nil {
		r.keys.requestKey(ctx, e)
	}
	return err
}

func (r *receiver) dropUndecrypted(ctx context.Context, roomID id.RoomID, eventID id.EventID) error {
	return r.store.exec(ctx, `DELETE FROM undecrypted WHERE room = ? AND id = ?`, roomID, eventID)
}

// retryUndecrypted hands over the waiting events whose keys have come. Without newKeys it looks only at those that are
// due to be reported.
func (r *receiver) retryUndecrypted(ctx context.Context, newKeys bool) error {
	due := time.Now().Add(-reportAfter).UnixMilli()
	waiting, err := all(ctx, r.store, func(h *held) []any { return []any{&h.event, &h.stored, &h.reported} },
		`SELECT event, stored, reported FROM undecrypted WHERE ? OR NOT reported AND stored < ? ORDER BY rowid`, newKeys, due)
	if err != nil {
		return err
	}
	for _, h := range waiting {
		e := &event.Event{}
		if err := json.Unmarshal([]byte(h.event), e); err != nil {
			return err
		}
		switch plain, missing := r.open(ctx, e); {
		case missing == nil:
			if err = r.skipOrRetry(ctx, e.RoomID, r.handleEvent(ctx, plain)); err == nil {
				err = r.dropUndecrypted(ctx, e.RoomID, e.ID)
			}
		case time.Since(time.UnixMilli(h.stored)) > link.CatchUpAge && h.reported:
			err = r.dropUndecrypted(ctx, e.RoomID, e.ID)
		case !h.reported && h.stored < due:
			if err = r.skipOrRetry(ctx, e.RoomID, r.reportUndecrypted(ctx, e)); err == nil {
				err = r.store.exec(ctx, `UPDATE undecrypted SET reported = 1 WHERE room = ? AND id = ?`, e.RoomID, e.ID)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// reportUndecrypted keeps somebody in a direct chat from waiting for an answer in vain. It goes through chela, whose
// rules decide whether that person gets one. All messages that lack the same key make one report.
func (r *receiver) reportUndecrypted(ctx context.Context, e *event.Event) error {
	room, err := r.room(ctx, e.RoomID)
	if err != nil {
		return err
	}
	content := e.Content.AsEncrypted()
	m := r.envelope(room, e, content.RelatesTo.GetThreadParent())
	if m.Chat.Kind != channel.Direct {
		return nil
	}
	m.Key, m.Text = digest(room.id.String(), "unreadable", content.SessionID.String()), unreadable
	return r.accept(ctx, room, m)
}
