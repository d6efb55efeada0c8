package access

import (
	"slices"
	"strings"

	"chela/internal/chat/channel"
	"chela/internal/config"
	"chela/internal/core/work"
)

// stillAllowed applies the config's current rules to somebody who once wrote in a chat. If their profile was not
// recorded, a rule that depends on a username, a role or a server is assumed to allow them.
func stillAllowed(cfg *config.Config, account config.ChannelAccount, from work.Sender, profile *work.Profile, chat work.Route, shared bool, paired Paired) bool {
	m := channel.Message{From: channel.Person{ID: from.ID}, Chat: channel.Chat{ID: chat.To, Thread: chat.Thread, Kind: channel.Direct}, Addressed: true}
	if profile != nil {
		m.From.Username, m.From.Roles, m.Chat.Space = profile.Username, profile.Roles, profile.Space
	}
	senders := account.AllowFrom
	if shared {
		m.Chat.Kind = channel.Group
		room, _ := roomOf(account, m.Chat)
		senders = slices.Concat(senders, account.GroupAllowFrom, room.AllowFrom)
	}
	d := Decide(cfg, account, m, paired)
	if from.Owner {
		return d.Owner
	}
	byName := slices.ContainsFunc(senders, func(entry string) bool { return strings.HasPrefix(account.Platform.SenderID(entry), "@") })
	return d.Verdict == Answer || profile == nil && (byName || shared && account.Platform.Traits.Servers)
}
