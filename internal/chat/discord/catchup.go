package discord

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"chela/internal/chat/channel"
	"chela/internal/chat/link"
)

const (
	pageSize = 100

	// An id is the milliseconds since 2015, above 22 other bits.
	idEpoch, idShift = 1_420_070_400_000, 22
)

func parseID(id string) int64 {
	n, _ := strconv.ParseInt(id, 10, 64)
	return n
}

func timeOf(id string) time.Time { return time.UnixMilli(parseID(id)>>idShift + idEpoch) }

func firstIDAt(t time.Time) int64 { return max(t.UnixMilli()-idEpoch, 0) << idShift }

// catchUp accepts the messages that were written before a new session began, which the gateway does not deliver. No
// event is accepted until it is done, so a chat's last accepted message is always the right place to continue from.
func (c *connection) catchUp(ctx context.Context) error {
	if !c.session.needsCatchUp {
		return nil
	}
	cursors, err := c.inbox.Cursors(ctx, link.CatchUpChats)
	if err != nil {
		return err
	}
	var all []channel.Message
	for _, cursor := range cursors {
		chat := cmp.Or(cursor.Thread, cursor.Chat)
		missed, err := c.missedIn(ctx, chat, max(parseID(cursor.Key), firstIDAt(time.Now().Add(-link.CatchUpAge))))
		if err == nil {
			all = append(all, missed...)
		} else if err := link.SkipOrRetry(ctx, c.inbox, chat, err, &c.session.failedCatchUps); err != nil {
			return err
		}
	}
	slices.SortFunc(all, func(a, b channel.Message) int { return cmp.Compare(parseID(a.ID), parseID(b.ID)) })
	for _, m := range all {
		if err := c.inbox.Accept(ctx, m); err != nil {
			return err
		}
		c.session.fetched[m.Key] = true
	}
	c.session.needsCatchUp = false
	return nil
}

// missedIn returns a chat's messages after an id. Messages from the history lack the guild and the member, which access
// rules need, so both are looked up.
func (c *connection) missedIn(ctx context.Context, chat string, after int64) (missed []channel.Message, err error) {
	history, err := c.history(ctx, chat, after)
	if err != nil || len(history) == 0 {
		return nil, err
	}
	var place room
	if err := c.rest.call(ctx, http.MethodGet, "/channels/"+chat, nil, &place); err != nil {
		return nil, err
	} else if !isID(place.Guild) && place.Type != directChat {
		return nil, channel.Permanent("it is neither a direct chat nor in a server")
	}
	c.rooms.Put(chat, place)
	var members link.Cache[member]
	for _, m := range history {
		if m.Guild = place.Guild; m.Guild != "" && m.Webhook == "" {
			m.Member, err = members.Fetch(m.Author.ID, func() (found member, err error) {
				err = c.rest.call(ctx, http.MethodGet, "/guilds/"+m.Guild+"/members/"+m.Author.ID, nil, &found)
				return found, err
			})
			if codeOf(err) == unknownMember { // they have left since, or been banned
				continue
			} else if err != nil {
				return nil, err
			}
		}
		out, err := c.toMessage(ctx, m)
		if err != nil {
			return nil, err
		} else if out != nil {
			out.Written = timeOf(m.ID)
			missed = append(missed, *out)
		}
	}
	return missed, nil
}

// history reads what others wrote after an id. If that fills more than one page, the second page that it reads is the
// chat's newest, since in a busy chat the first is mostly from before the outage.
func (c *connection) history(ctx context.Context, chat string, after int64) (history []message, err error) {
	if !isID(chat) {
		return nil, channel.Permanent("it is no channel's id")
	}
	seen := map[string]bool{}
	for _, from := range []string{fmt.Sprint("&after=", after), ""} {
		var page []json.RawMessage
		if err := c.rest.call(ctx, http.MethodGet, fmt.Sprint("/channels/", chat, "/messages?limit=", pageSize, from), nil, &page); err != nil {
			return nil, err
		}
		for _, data := range page {
			var m message
			if json.Unmarshal(data, &m) == nil && parseID(m.ID) > after && !seen[m.ID] && isID(m.Author.ID) && m.Author.ID != c.session.self {
				history = append(history, m)
			}
			seen[m.ID] = true
		}
		if len(page) < pageSize {
			break
		}
	}
	if len(seen) == 2*pageSize {
		c.inbox.Log("only the first and last 100 messages of a chat were checked for missed ones", "chat", chat)
	}
	return history, nil
}
