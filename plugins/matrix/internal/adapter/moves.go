package adapter

import (
	"context"
	"slices"
	"strings"

	"maunium.net/go/mautrix/id"
)

// followUpgrade notes the room that replaces an upgraded one, and sets out to join it.
func (r *receiver) followUpgrade(ctx context.Context, roomID id.RoomID) error {
	old, err := r.room(ctx, roomID)
	if err != nil || !strings.HasPrefix(old.successor.String(), "!") || old.successor == roomID {
		return err
	}
	if err := r.store.setRoom(ctx, roomID, "successor", old.successor); err != nil {
		return err
	}
	joined, err := r.store.isJoined(ctx, old.successor)
	switch {
	case err != nil:
		return err
	case joined:
		return r.takeOverFromPredecessor(ctx, old.successor)
	}
	delete(r.postponed, old.successor)
	// A real invitation stays as it is, so that nobody can spoil one by naming its room.
	return r.store.exec(ctx, `INSERT OR IGNORE INTO invitations VALUES (?, ?, 0)`, old.successor, old.upgradedBy)
}

// replacesPredecessor reports whether a room and the one before it name each other. Anybody can claim either alone.
func (r *receiver) replacesPredecessor(ctx context.Context, room *room) (bool, error) {
	return one[bool](ctx, r.store, `SELECT 1 FROM rooms WHERE id = ? AND successor = ?`, room.predecessor, room.id)
}

// takeOverFromPredecessor gives a room the settings and the session of the room that it replaces, if there is one.
func (r *receiver) takeOverFromPredecessor(ctx context.Context, roomID id.RoomID) error {
	room, err := r.room(ctx, roomID)
	if err != nil {
		return err
	}
	if replaces, err := r.replacesPredecessor(ctx, room); !replaces {
		return err
	}
	if slices.Contains(r.listed, room.predecessor) {
		r.listed = append(r.listed, roomID)
	}
	return r.inbox.ChatMoved(ctx, room.predecessor.String(), roomID.String())
}

// resolveListedRooms finds the ids of the rooms that the config names, and of the rooms that have replaced them.
func (r *receiver) resolveListedRooms(ctx context.Context) (err error) {
	if r.listed, err = r.resolveAll(ctx, r.options.Rooms, r.resolveAlias); err == nil {
		r.joinable, err = r.resolveAll(ctx, r.options.AutoJoinAllowlist, r.resolveAlias)
	}
	return err
}

func (c *connection) resolveAll(ctx context.Context, names []string, lookUp func(context.Context, string) (id.RoomID, error)) (ids []id.RoomID, err error) {
	for _, name := range names {
		roomID := id.RoomID(strings.TrimSpace(name))
		if strings.HasPrefix(name, "#") {
			if roomID, err = lookUp(ctx, name); err != nil {
				return nil, err
			}
		}
		for roomID != "" && !slices.Contains(ids, roomID) {
			ids = append(ids, roomID)
			if roomID, err = one[id.RoomID](ctx, c.store, `SELECT successor FROM rooms WHERE id = ?`, roomID); err != nil {
				return nil, err
			}
		}
	}
	return ids, nil
}

// resolveAlias looks an alias up once, so that whoever gets hold of it later gains nothing. chela learns of it as a
// former id of the room, which gives the room the settings that are listed under the alias. It returns "" for an alias
// that cannot be looked up now.
func (r *receiver) resolveAlias(ctx context.Context, alias string) (id.RoomID, error) {
	if known, err := r.store.fact(ctx, aliasPrefix+alias); known != "" || err != nil {
		return id.RoomID(known), err
	}
	found, err := r.api.ResolveAlias(ctx, id.RoomAlias(alias))
	if err != nil {
		r.inbox.Log("an alias in the config could not be looked up, so its room is not listed", "alias", alias, "error", classify(err).Error())
		return "", ctx.Err()
	}
	if err := r.inbox.ChatMoved(ctx, alias, found.RoomID.String()); err != nil {
		return "", err
	}
	return found.RoomID, r.store.setFact(ctx, aliasPrefix+alias, found.RoomID.String())
}

// peekAlias is resolveAlias for a sender. It stores nothing, since only a receiver can tell chela of the alias.
func (c *connection) peekAlias(ctx context.Context, alias string) (id.RoomID, error) {
	if known, err := c.store.fact(ctx, aliasPrefix+alias); known != "" || err != nil {
		return id.RoomID(known), err
	}
	roomID, _ := c.groupID(ctx, alias) // an alias on a homeserver that is down must not hold up direct chats
	return roomID, ctx.Err()
}
