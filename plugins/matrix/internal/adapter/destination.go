package adapter

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"maunium.net/go/mautrix"
	"maunium.net/go/mautrix/event"
	"maunium.net/go/mautrix/id"

	"chela/internal/chat/channel"
	"chela/internal/core/work"
)

// targetOf returns the person's id, the room's id or the alias that a route names.
func targetOf(to work.Route) string {
	return strings.TrimPrefix(strings.TrimPrefix(strings.TrimSpace(to.To), "user:"), "room:")
}

func isPerson(to work.Route) bool { return strings.HasPrefix(targetOf(to), "@") }

func (r *room) isDirectWith(person string) bool {
	return r.peer != "" && r.successor == "" && r.peer.String() == person
}

// destination returns the room that a route leads to now.
func (c *connection) destination(ctx context.Context, to work.Route) (*room, error) {
	if isPerson(to) {
		return c.directRoom(ctx, to)
	}
	roomID, err := c.groupID(ctx, targetOf(to))
	if err != nil {
		return nil, err
	}
	return c.roomForSending(ctx, roomID)
}

func (c *connection) groupID(ctx context.Context, target string) (id.RoomID, error) {
	switch {
	case strings.HasPrefix(target, "!"):
		return id.RoomID(target), nil
	case strings.HasPrefix(target, "#"):
		found, err := c.api.ResolveAlias(ctx, id.RoomAlias(target))
		if err != nil {
			return "", err
		}
		return found.RoomID, nil
	}
	return "", channel.Permanent("%q is not a Matrix address; use @person:server, !room:server or #alias:server", target)
}

// likelyRooms lists the rooms that a route has led to, the likeliest first. They may have changed since.
func (c *connection) likelyRooms(ctx context.Context, to work.Route) ([]id.RoomID, error) {
	if !isPerson(to) {
		roomID, err := c.groupID(ctx, targetOf(to))
		return []id.RoomID{roomID}, err
	}
	return c.store.roomIDs(ctx, `SELECT id FROM rooms WHERE peer = ? ORDER BY id IS (SELECT room FROM messages WHERE id = ?) DESC, used DESC`,
		targetOf(to), cmp.Or(to.Thread, to.Message))
}

// directRoom returns a room that only the bot and the route's person can read. It prefers the one with the message that
// is answered, and then the one that the person last wrote in.
func (c *connection) directRoom(ctx context.Context, to work.Route) (*room, error) {
	person := targetOf(to)
	known, err := c.likelyRooms(ctx, to)
	if err != nil {
		return nil, err
	}
	listed, err := c.resolveAll(ctx, c.options.Rooms, c.peekAlias)
	if err != nil {
		return nil, err
	}
	private := func(r *room) bool { return r.isDirectWith(person) && !slices.Contains(listed, r.id) }
	if found, err := c.firstRoom(ctx, known, private); found != nil || err != nil {
		return found, err
	}
	c.creating.Lock()
	defer c.creating.Unlock()
	joined, err := c.api.JoinedRooms(ctx)
	if err != nil {
		return nil, err
	}
	found, err := c.firstRoom(ctx, joined.JoinedRooms, func(r *room) bool {
		// A room with a name is meant for more people, and an invitation from somebody else may never be accepted.
		return private(r) && r.title == "" && (r.creator == c.me || r.members[r.peer].Membership == event.MembershipJoin)
	})
	if found == nil && err == nil {
		found, err = c.createDirectRoom(ctx, id.UserID(person))
	}
	if err != nil {
		return nil, err
	}
	return found, c.store.useDirectRoom(ctx, found.id, found.peer)
}

func (c *connection) firstRoom(ctx context.Context, ids []id.RoomID, fits func(*room) bool) (*room, error) {
	for _, roomID := range ids {
		switch r, err := c.roomForSending(ctx, roomID); {
		case err == nil && fits(r) && r.members[c.me] != nil:
			return r, nil
		case err != nil && !refused(err):
			return nil, err
		}
	}
	return nil, nil
}

func (c *connection) createDirectRoom(ctx context.Context, person id.UserID) (*room, error) {
	// A homeserver invites an id that nobody has, and the message would seem to be delivered.
	if _, err := c.api.GetProfile(ctx, person); errors.Is(err, mautrix.MNotFound) || person == c.me || person.Homeserver() == "" {
		return nil, channel.Permanent("the bot cannot write to %s; check the id and its letter case", person)
	}
	request := &mautrix.ReqCreateRoom{Preset: "trusted_private_chat", IsDirect: true, Invite: []id.UserID{person}}
	if c.keys != nil {
		content := event.Content{Parsed: &event.EncryptionEventContent{Algorithm: id.AlgorithmMegolmV1}}
		request.InitialState = []*event.Event{{Type: event.StateEncryption, StateKey: new(""), Content: content}}
	}
	created, err := c.api.CreateRoom(ctx, request)
	if err != nil {
		return nil, err
	}
	r, err := c.fetchRoom(ctx, created.RoomID)
	if err == nil && !r.isDirectWith(person.String()) {
		return nil, channel.Permanent("%s could not be invited to a direct room", person)
	}
	return r, err
}
