package access

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"chela/internal/chat/channel"
	"chela/internal/config"
	"chela/internal/core/work"
)

// SessionKey returns the session that a message belongs to.
func SessionKey(cfg *config.Config, account config.ChannelAccount, m channel.Message, owner bool) string {
	agent, place := agentFor(cfg, account, m), account.Channel
	if m.Chat.Kind != channel.Direct {
		name := place + ":" + string(m.Chat.Kind) + ":" + cmp.Or(m.Chat.FirstID, m.Chat.ID)
		if m.Chat.Thread != "" && account.Platform.Traits.Topics {
			name += ":topic:" + m.Chat.Thread
		} else if m.Chat.Thread != "" {
			name += ":thread:" + m.Chat.Thread
		}
		return work.SessionKey(agent, name)
	}

	peer, linked := identity(cfg, account.Platform, m.From.ID)
	switch scope := cfg.Session.DMScope; {
	case account.Platform.Traits.ThreadSessions && m.Chat.Thread != "":
		if account.ID != config.DefaultAccount {
			place += ":" + account.ID
		}
		// The sender is part of the key, since anybody can claim to write in a thread.
		return work.SessionKey(agent, place+":direct:"+m.From.ID+":thread:"+m.Chat.Thread)
	case scope == "main", scope == "" && owner:
		return work.SessionKey(agent, cfg.Session.MainKey)
	case scope == "per-peer", scope == "" && linked:
		return work.SessionKey(agent, "direct:"+peer)
	case scope == "per-account-channel-peer", scope == "" && account.ID != config.DefaultAccount:
		place += ":" + account.ID
	}
	return work.SessionKey(agent, place+":direct:"+peer)
}

func identity(cfg *config.Config, platform config.Platform, id string) (peer string, linked bool) {
	for _, name := range slices.Sorted(maps.Keys(cfg.Session.IdentityLinks)) {
		if slices.ContainsFunc(cfg.Session.IdentityLinks[name], func(entry string) bool { return platform.SenderID(entry) == id }) {
			return name, true
		}
	}
	return platform.SessionPeer(id), false
}

func agentFor(cfg *config.Config, account config.ChannelAccount, m channel.Message) string {
	agent, best := cfg.AgentIDs()[0], 0
	for _, binding := range cfg.Bindings {
		if rank := rankOf(binding.Match, account, m); rank > best {
			agent, best = binding.AgentID, rank
		}
	}
	return agent
}

// The ranks of a match, the most specific last.
const (
	noMatch = iota
	byChannel
	byAccount
	byTeam
	byGuild
	byRole
	byAnyPeer
	byPeer
	byThread
)

func rankOf(match config.BindingMatch, account config.ChannelAccount, m channel.Message) int {
	space := cmp.Or(match.GuildID, match.TeamID)
	match.Peer.ID = account.Platform.ChatID(match.Peer.ID)
	switch {
	case !strings.EqualFold(match.Channel, account.Channel),
		match.AccountID == "" && !account.Default,
		match.AccountID != "" && match.AccountID != "*" && !strings.EqualFold(match.AccountID, account.ID),
		space != "" && space != m.Chat.Space,
		len(match.Roles) > 0 && !overlap(match.Roles, m.From.Roles):
		return noMatch
	case match.Peer != config.Peer{}:
		rank := peerRank(account.Platform, match.Peer, m)
		if m.Chat.FirstID != "" { // the binding may still name the chat's old id
			m.Chat.ID = m.Chat.FirstID
			rank = max(rank, peerRank(account.Platform, match.Peer, m))
		}
		return rank
	case len(match.Roles) > 0:
		return byRole
	case match.GuildID != "":
		return byGuild
	case match.TeamID != "":
		return byTeam
	case match.AccountID != "*":
		return byAccount
	default:
		return byChannel
	}
}

func peerRank(platform config.Platform, peer config.Peer, m channel.Message) int {
	id, same := m.Chat.ID, strings.EqualFold
	if m.Chat.Kind == channel.Direct {
		id, same = m.From.ID, platform.SameID
	}
	switch {
	case peer.Kind != "" && (peer.Kind == "direct") != (m.Chat.Kind == channel.Direct):
		return noMatch
	case m.Chat.Thread != "" && (peer.ID == id+":topic:"+m.Chat.Thread || peer.ID == m.Chat.Thread && m.Chat.Kind == channel.Room):
		return byThread
	case same(peer.ID, id):
		return byPeer
	case peer.ID == "*" || peer.ID == "":
		return byAnyPeer
	default:
		return noMatch
	}
}
