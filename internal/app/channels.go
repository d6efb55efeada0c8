package app

import (
	"context"
	"slices"
	"time"

	"chela/internal/config"
	"chela/internal/store"
)

// ChannelState is how an account's receiver is doing.
type ChannelState struct {
	Connected     bool      `json:"connected"`
	LastReceiveAt time.Time `json:"lastReceiveAt,omitzero"` // any sign of life from the platform
	LastMessageAt time.Time `json:"lastMessageAt,omitzero"`
	LastError     string    `json:"lastError,omitempty"`
	LastErrorAt   time.Time `json:"lastErrorAt,omitzero"`
	Reconnects    int       `json:"reconnects"`
}

// ChannelStatus is one configured account.
type ChannelStatus struct {
	Name     string   `json:"name"`
	Channel  string   `json:"channel"`
	Account  string   `json:"accountId"`
	DMPolicy string   `json:"dmPolicy"`
	Owners   []string `json:"owners"`
	ChannelState
}

// ChannelPlatform is a chat platform, as a client names it to the user.
type ChannelPlatform struct {
	ID            string `json:"id"`
	Name          string `json:"name"`
	CredentialKey string `json:"credentialKey,omitempty"` // the config key of its main credential
}

// Channels is the state of the chat platforms.
type Channels struct {
	Running   bool              `json:"running"` // a gateway is receiving
	Accounts  []ChannelStatus   `json:"accounts"`
	Platforms []ChannelPlatform `json:"platforms"` // all that chela can connect to
	Requests  int               `json:"pairingRequests"`
	Unsent    []store.Delivery  `json:"unsent"` // the newest hundred that wait or have failed
}

// ReportChannelsWith says where Channels gets the receivers' states, by account name.
func (a *App) ReportChannelsWith(states func() map[string]ChannelState) {
	a.channelStates.Store(&states)
}

// Channels reports on the chat platforms and the outbox.
func (a *App) Channels(ctx context.Context, _ struct{}) (Channels, error) {
	report, states := Channels{Accounts: []ChannelStatus{}}, map[string]ChannelState{}
	if source := a.channelStates.Load(); source != nil {
		report.Running, states = true, (*source)()
	}
	pairings, err := a.store.Pairings(ctx, "")
	if err != nil {
		return report, err
	}
	for _, p := range a.Config().Platforms {
		platform := ChannelPlatform{ID: p.ID, Name: p.Name}
		if len(p.Credentials) > 0 {
			platform.CredentialKey = p.Credentials[0].Key
		}
		report.Platforms = append(report.Platforms, platform)
	}
	for _, account := range a.Config().ChannelAccounts() {
		report.Accounts = append(report.Accounts, ChannelStatus{
			Name: account.Name(), Channel: account.Channel, Account: account.ID, DMPolicy: account.DMPolicy,
			Owners: append([]string{}, a.owners(account, pairings)...), ChannelState: states[account.Name()],
		})
	}
	report.Requests = len(slices.DeleteFunc(pairings, func(p store.Pairing) bool { return p.Code == "" }))
	unsent, err := a.store.UnsentDeliveries(ctx, 100)
	report.Unsent = append([]store.Delivery{}, unsent...)
	return report, err
}

func (a *App) owners(account config.ChannelAccount, pairings []store.Pairing) []string {
	ids := a.Config().Owners(account)
	for _, p := range pairings {
		if p.Owner && p.Channel == account.Channel && p.Account == account.ID && !slices.Contains(ids, p.Sender) {
			ids = append(ids, p.Sender)
		}
	}
	return ids
}
