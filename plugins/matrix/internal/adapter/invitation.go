package adapter

import (
	"cmp"
	"context"
	"slices"
	"time"

	"maunium.net/go/mautrix"
	"maunium.net/go/mautrix/event"
	"maunium.net/go/mautrix/id"

	"chela/internal/chat/channel"
	"chela/internal/chat/matrix"
)

// maxInvitations bounds the waiting invitations, which anybody can send. The oldest are forgotten.
const maxInvitations = 1000

type invitation struct {
	room    id.RoomID
	inviter id.UserID
	direct  bool // only the inviter's claim
}

// reason says why an invitation is accepted.
type reason int

const (
	noReason reason = iota
	byConfig
	forDirectChat
	forUpgrade
)

func (r *receiver) noteInvitation(ctx context.Context, roomID id.RoomID, invited *mautrix.SyncInvitedRoom) error {
	for _, e := range slices.Backward(invited.State.Events) { // the homeserver puts the real invitation last
		if e.Type == event.StateMember && e.GetStateKey() == r.me.String() && membershipIn(&e.Content) == event.MembershipInvite {
			if err := r.forgetRoom(ctx, roomID); err != nil { // the bot may have been in it, and removed
				return err
			}
			direct, _ := e.Content.Raw["is_direct"].(bool)
			return r.addInvitation(ctx, invitation{roomID, e.Sender, direct})
		}
	}
	return nil
}

func (r *receiver) addInvitation(ctx context.Context, in invitation) error {
	delete(r.postponed, in.room)
	if err := r.store.exec(ctx, `INSERT OR REPLACE INTO invitations VALUES (?, ?, ?)`, in.room, in.inviter, in.direct); err != nil {
		return err
	}
	return r.store.exec(ctx, `DELETE FROM invitations WHERE rowid <= (SELECT max(rowid) FROM invitations) - ?`, maxInvitations)
}

func (r *receiver) dropInvitation(ctx context.Context, roomID id.RoomID) error {
	delete(r.postponed, roomID)
	return r.store.exec(ctx, `DELETE FROM invitations WHERE room = ?`, roomID)
}

// answerInvitations joins the rooms that the config allows. Other invitations wait, since the config may change.
func (r *receiver) answerInvitations(ctx context.Context) error {
	waiting, err := all(ctx, r.store, func(in *invitation) []any { return []any{&in.room, &in.inviter, &in.direct} },
		`SELECT room, inviter, direct FROM invitations ORDER BY rowid`)
	if err != nil {
		return err
	}
	for _, in := range waiting {
		if time.Now().Before(r.postponed[in.room]) {
			continue
		}
		why, err := r.reasonToJoin(ctx, in)
		if err != nil {
			return err
		}
		if why == noReason {
			r.postponed[in.room] = time.Now().AddDate(1, 0, 0)
			r.inbox.Log("an invitation is not accepted; allow its sender or list its room to accept it", "room", in.room.String(), "sender", in.inviter.String())
			continue
		}
		if err = r.join(ctx, in, why); ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			r.inbox.Log("a room could not be joined", "room", in.room.String(), "error", classify(err).Error())
		}
		r.inbox.Alive()
		if err != nil && !refused(err) {
			r.postponed[in.room] = time.Now().Add(cmp.Or(channel.RetryAfter(classify(err)), 5*time.Minute))
		} else if err := r.dropInvitation(ctx, in.room); err != nil {
			return err
		}
	}
	return nil
}

func (r *receiver) reasonToJoin(ctx context.Context, in invitation) (reason, error) {
	o, platform := r.options, matrix.Platform()
	allowed := slices.ContainsFunc(slices.Concat(o.AllowFrom, o.GroupAllowFrom), func(entry string) bool {
		return platform.SenderID(entry) == in.inviter.String() // * opens chats, and trusts nobody with rooms
	})
	joinable := slices.Contains(r.joinable, in.room) || slices.Contains(o.AutoJoinAllowlist, "*")
	switch {
	case o.AutoJoin == "always", o.AutoJoin != "off" && joinable, o.AutoJoin == "" && (allowed || slices.Contains(r.listed, in.room)):
		return byConfig, nil
	case o.AutoJoin == "" && in.direct && o.DMPolicy != "allowlist" && o.DMPolicy != "disabled":
		return forDirectChat, nil
	}
	upgraded, err := one[bool](ctx, r.store, `SELECT 1 FROM rooms WHERE successor = ? AND joined`, in.room)
	if !upgraded {
		return noReason, err
	}
	return forUpgrade, nil
}

// join enters a room, and leaves again if the room is not what the invitation claimed.
func (r *receiver) join(ctx context.Context, in invitation, why reason) error {
	request := &mautrix.ReqJoinRoom{}
	if server := in.inviter.Homeserver(); server != "" {
		request.Via = []string{server}
	}
	if _, err := r.api.JoinRoom(ctx, in.room.String(), request); err != nil || why == byConfig {
		return err
	}
	joined, err := r.fetchRoom(ctx, in.room)
	if err != nil {
		return err
	}
	if replaces, err := r.replacesPredecessor(ctx, joined); err != nil || replaces || why == forDirectChat && joined.peer == in.inviter {
		return err
	}
	r.inbox.Log("a room was left again, because it is not what its invitation said", "room", in.room.String(), "sender", in.inviter.String())
	_, err = r.api.LeaveRoom(ctx, in.room)
	return err
}
