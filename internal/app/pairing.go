package app

import (
	"context"
	"errors"
	"slices"
	"strings"

	"chela/internal/config"
	"chela/internal/core/work"
	"chela/internal/store"
)

// PairingQuery names a channel, which may be left out, and somebody on it.
type PairingQuery struct {
	Channel string `json:"channel,omitempty"`
	Who     string `json:"who,omitempty"` // a code, or for a revoke also a sender's id
	// Owner says whether an approved sender is the owner. Unset, they are if the channel has none.
	Owner *bool `json:"owner,omitempty"`
}

func (q *PairingQuery) check(platforms config.Platforms) error {
	q.Channel, q.Who = strings.ToLower(q.Channel), strings.TrimSpace(q.Who)
	if _, known := platforms.Find(q.Channel); !known && q.Channel != "" {
		return invalid("unknown channel %q; use %s", q.Channel, platforms.Choices())
	}
	return nil
}

// Pairings lists who is waiting to be let in, and who has been.
func (a *App) Pairings(ctx context.Context, q PairingQuery) ([]store.Pairing, error) {
	if err := q.check(a.Config().Platforms); err != nil {
		return nil, err
	}
	pairings, err := a.store.Pairings(ctx, q.Channel)
	for i, p := range pairings {
		if account, ok := a.Config().ChannelAccount(p.Channel, p.Account); ok && p.Code == "" {
			pairings[i].Owner = p.Owner || slices.Contains(a.Config().Owners(account), p.Sender)
		}
	}
	return pairings, err
}

// ApprovePairing lets in the sender who has a code.
func (a *App) ApprovePairing(ctx context.Context, q PairingQuery) (store.Pairing, error) {
	if err := q.check(a.Config().Platforms); err != nil {
		return store.Pairing{}, err
	}
	cfg := a.Config()
	p, err := a.store.ApprovePairing(ctx, q.Channel, strings.ToUpper(q.Who), "You have been let in. Send your message again.",
		func(p store.Pairing, hasOwner bool) bool {
			if q.Owner != nil {
				return *q.Owner
			}
			return !hasOwner && !slices.ContainsFunc(cfg.ChannelAccounts(), func(account config.ChannelAccount) bool {
				return account.Channel == p.Channel && len(cfg.Owners(account)) > 0
			})
		})
	if errors.Is(err, store.ErrNotFound) {
		err = notFound("nobody is waiting with the code %q; codes last an hour, and `chela pairing list` shows them", q.Who)
	}
	return p, err
}

// RevokePairing shuts a sender out again, stops their work and switches their jobs off, or turns a request down.
func (a *App) RevokePairing(ctx context.Context, q PairingQuery) ([]store.Pairing, error) {
	if err := q.check(a.Config().Platforms); err != nil {
		return nil, err
	}
	gone, err := a.store.RevokePairing(ctx, q.Channel, q.Who)
	if err == nil && len(gone) == 0 {
		err = notFound("%q was not let in by pairing; somebody in the config's allowFrom has to be taken out there", q.Who)
	}
	ctx = context.WithoutCancel(ctx) // the sender is shut out, so their work has to end too
	for _, p := range gone {
		if p.Code == "" {
			err = errors.Join(err, a.jobs.DisableBySender(ctx, p.Channel, p.Sender), a.StopInputs(ctx, func(in work.Input) bool {
				return in.From.Channel == p.Channel && in.From.ID == p.Sender
			}))
		}
	}
	return gone, err
}
