package adapter

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"maunium.net/go/mautrix"
	"maunium.net/go/mautrix/event"
	"maunium.net/go/mautrix/id"
)

// largeRoom is the number of members from which a room's state is too costly to fetch for every message that is sent.
const largeRoom = 100

// room is the state of a room at one moment. It is never changed.
type room struct {
	id      id.RoomID
	title   string
	creator id.UserID
	members map[id.UserID]*event.MemberEventContent // those who have joined or are invited
	// peer is set if only the bot and this person can read the room.
	peer       id.UserID
	encryption *event.EncryptionEventContent // nil if the room is not encrypted
	history    *event.HistoryVisibilityEventContent

	predecessor, successor id.RoomID
	upgradedBy             id.UserID
}

func newRoom(roomID id.RoomID, me id.UserID, state mautrix.RoomStateMap) *room {
	get := func(kind event.Type) *event.Event { return cmp.Or(state[kind][""], &event.Event{}) }
	r := &room{
		id: roomID, creator: get(event.StateCreate).Sender, members: map[id.UserID]*event.MemberEventContent{},
		title:     cmp.Or(get(event.StateRoomName).Content.AsRoomName().Name, get(event.StateCanonicalAlias).Content.AsCanonicalAlias().Alias.String()),
		history:   get(event.StateHistoryVisibility).Content.AsHistoryVisibility(),
		successor: get(event.StateTombstone).Content.AsTombstone().GetReplacementRoom(), upgradedBy: get(event.StateTombstone).Sender,
	}
	if before := get(event.StateCreate).Content.AsCreate().Predecessor; before != nil {
		r.predecessor = before.RoomID
	}
	if on := state[event.StateEncryption][""]; on != nil {
		r.encryption = on.Content.AsEncryption()
	}
	var others []id.UserID
	for user, e := range state[event.StateMember] {
		// The raw value counts, so that a member whose event has a malformed field is not overlooked.
		if membership := membershipIn(&e.Content); membership == event.MembershipJoin || membership == event.MembershipInvite {
			r.members[id.UserID(user)] = &event.MemberEventContent{Membership: membership, Displayname: e.Content.AsMember().Displayname}
			if id.UserID(user) != me {
				others = append(others, id.UserID(user))
			}
		}
	}
	rule := get(event.StateJoinRules).Content.AsJoinRules().JoinRule
	closed := slices.Contains([]event.JoinRule{"", event.JoinRuleInvite, event.JoinRuleKnock}, rule)
	for _, e := range state[event.StateThirdPartyInvite] { // whoever has the email can join; a withdrawn one is empty
		closed = closed && len(e.Content.Raw) == 0
	}
	if len(others) == 1 && closed && r.history.HistoryVisibility != event.HistoryVisibilityWorldReadable {
		r.peer = others[0]
	}
	return r
}

func membershipIn(content *event.Content) event.Membership {
	if content == nil {
		return ""
	}
	membership, _ := content.Raw["membership"].(string)
	return event.Membership(membership)
}

func (r *room) nameOf(user id.UserID) string {
	if member := r.members[user]; member != nil {
		return member.Displayname
	}
	return ""
}

// readers lists those who may read what is sent now.
func (r *room) readers() map[id.UserID]event.Membership {
	readers := map[id.UserID]event.Membership{}
	for user, member := range r.members {
		if member.Membership == event.MembershipJoin || r.history.HistoryVisibility != event.HistoryVisibilityJoined {
			readers[user] = member.Membership
		}
	}
	return readers
}

// roomCache holds the rooms that the sync loop has read, until it sees them change.
type roomCache struct{ sync.Map }

func (c *roomCache) get(roomID id.RoomID) *room {
	value, _ := c.Load(roomID)
	r, _ := value.(*room)
	return r
}

// fetchRoom asks the homeserver for a room's present state.
func (c *connection) fetchRoom(ctx context.Context, roomID id.RoomID) (*room, error) {
	state, err := c.api.State(ctx, roomID)
	if err != nil {
		return nil, err
	}
	r := newRoom(roomID, c.me, state)
	wasEncrypted, err := one[bool](ctx, c.store, `SELECT encrypted FROM rooms WHERE id = ?`, roomID)
	switch {
	case err != nil:
		return nil, err
	case r.encryption == nil && wasEncrypted:
		r.encryption = &event.EncryptionEventContent{Algorithm: id.AlgorithmMegolmV1}
	case r.encryption != nil && !wasEncrypted:
		err = c.store.setRoom(ctx, roomID, "encrypted", true)
	}
	return r, err
}

// roomForSending returns the state that decides who gets a message, and whether it is encrypted. The sync loop may be
// a moment behind, so its copy serves only for a large room, and is never believed when it says that there is no encryption.
func (c *connection) roomForSending(ctx context.Context, roomID id.RoomID) (*room, error) {
	r := c.rooms.get(roomID)
	if r == nil || len(r.members) < largeRoom {
		return c.fetchRoom(ctx, roomID)
	}
	if r.encryption == nil {
		var content struct{}
		if err := c.api.StateEvent(ctx, roomID, event.StateEncryption, "", &content); !errors.Is(err, mautrix.MNotFound) {
			return c.fetchRoom(ctx, roomID)
		}
	}
	return r, nil
}
