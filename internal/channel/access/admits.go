package access

import (
	"errors"
	"maps"
	"slices"

	"chela/internal/config"
	"chela/internal/store"
	"chela/internal/work"
)

// Admits reports whether the sender of an input would still be heard in its chat, with the same
// authority. It holds for an input that came from no chat, or from an account that is switched off.
func Admits(cfg *config.Config, db *store.Store, in work.Input) (bool, error) {
	account, ok := cfg.ChannelAccount(in.From.Channel, in.Route.Account)
	if !ok || in.From.ID == "" || in.Route.Channel != in.From.Channel {
		return true, nil
	}
	pairing, err := db.Paired(account.Channel, account.ID, in.From.ID)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return false, err
	}
	paired := Paired{Approved: err == nil, Owner: pairing.Owner}
	current, former, err := db.ChatIDs(account.Channel, in.Route.To)
	if err != nil {
		return false, err
	}
	in.Route.To = current
	return StillHeard(cfg, FollowMoves(account, current, former), in.From, nil, in.Route, work.Shared(in.SessionKey), paired), nil
}

// FollowMoves gives a chat that the config does not list the settings under its latest former id.
func FollowMoves(account config.ChannelAccount, current string, former []string) config.ChannelAccount {
	if _, listed := account.Places[current]; listed {
		return account
	}
	for _, id := range slices.Backward(former) {
		if place, listed := account.Places[id]; listed {
			account.Places = maps.Clone(account.Places)
			account.Places[current] = place
			break
		}
	}
	return account
}
