package api

import (
	"time"

	"chela/internal/core/work"
	"chela/internal/store"
)

// The operations on chat accounts, outgoing messages and pairings.
var (
	GetChannels    = Op[struct{}, ChannelsReport]{Name: "channels.status", Needs: Read}
	ResolveRoute   = Op[work.Route, work.Route]{Name: "chela.address", Needs: Read}
	SendMessage    = Op[work.Outgoing, store.Delivery]{Name: "chela.message.send", Needs: Admin}
	RetryMessage   = Op[RetryRequest, store.Delivery]{Name: "chela.message.retry", Needs: Write}
	ListPairings   = Op[PairingQuery, []store.Pairing]{Name: "chela.pairing.list", Needs: Admin}
	ApprovePairing = Op[PairingQuery, store.Pairing]{Name: "chela.pairing.approve", Needs: Admin, Detached: true}
	RevokePairing  = Op[PairingQuery, []store.Pairing]{Name: "chela.pairing.revoke", Needs: Admin, Detached: true}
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

// ChannelsReport is the state of the chat platforms.
type ChannelsReport struct {
	Running   bool              `json:"running"` // a gateway is receiving
	Accounts  []ChannelStatus   `json:"accounts"`
	Platforms []ChannelPlatform `json:"platforms"` // all that chela can connect to
	Requests  int               `json:"pairingRequests"`
	Unsent    []store.Delivery  `json:"unsent"` // the newest hundred that wait or have failed
}

// RetryRequest names a failed delivery.
type RetryRequest struct{ ID int64 }

// PairingQuery names a channel, which may be left out, and somebody on it.
type PairingQuery struct {
	Channel string `json:"channel,omitempty"`
	Who     string `json:"who,omitempty"` // a code, or for a revoke also a sender's id
	// Owner says whether an approved sender is the owner. Unset, they are if the channel has none.
	Owner *bool `json:"owner,omitempty"`
}
