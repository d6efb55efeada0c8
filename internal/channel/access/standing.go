package access

import (
	"slices"
	"strings"

	"chela/internal/channel"
	"chela/internal/config"
	"chela/internal/work"
)

// StillHeard reports whether somebody who once wrote in a chat would be heard there today, with the same
// authority. Their username and roles are not on record, so a rule that goes by those is taken to hold.
func StillHeard(cfg *config.Config, account config.ChannelAccount, from work.Sender, chat work.Route, shared bool, paired Paired) bool {
	m := channel.Message{From: channel.Person{ID: from.ID}, Chat: channel.Chat{ID: chat.To, Thread: chat.Thread, Kind: channel.Direct}, Addressed: true}
	senders := account.AllowFrom
	if shared {
		m.Chat.Kind = channel.Group
		room, _ := roomOf(account, m.Chat)
		senders = slices.Concat(senders, account.GroupAllowFrom, room.AllowFrom)
	}
	d := Decide(cfg, account, m, paired)
	byName := slices.ContainsFunc(senders, func(entry string) bool { return strings.HasPrefix(config.SenderID(account.Channel, entry), "@") })
	if from.Owner {
		return d.Owner
	}
	return d.Verdict == Answer || byName || shared && account.Channel == "discord" // nor is a channel's server on record
}
