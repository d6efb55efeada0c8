package api

import "chela/internal/chat/channel"

// The operations on chat accounts that are linked to a phone. A link is started, and then awaited again and again
// until its state has Linked set. One that nobody awaits is given up.
var (
	StartLink  = Op[LinkRequest, LinkState]{Name: "chela.channels.login", Needs: Admin}
	AwaitLink  = Op[LinkCursor, LinkState]{Name: "chela.channels.login.wait", Needs: Admin}
	CancelLink = Op[LinkCursor, struct{}]{Name: "chela.channels.login.cancel", Needs: Admin, Detached: true}
	Unlink     = Op[LinkRequest, Unlinked]{Name: "chela.channels.logout", Needs: Admin, Detached: true}
)

// LinkRequest names an account. The channel may be left out if only one can be meant.
type LinkRequest struct {
	Channel string `json:"channel,omitempty"`
	Account string `json:"accountId,omitempty"`
	Phone   string `json:"phone,omitempty"` // With a phone number, the user gets a code to type in place of a QR code.
}

// LinkCursor names a link in progress, and the last of its states that the caller has seen.
type LinkCursor struct {
	ID   string `json:"id"`
	Step int    `json:"step"`
}

// LinkState is what to show the user while a link is in progress.
type LinkState struct {
	LinkCursor
	Name     string `json:"name"`               // This is the account's name.
	Help     string `json:"help"`               // It says where on the phone to enter the code.
	Progress string `json:"progress,omitempty"` // It says what is being done while there is no code.
	channel.LinkCode
	Picture string          `json:"picture,omitempty"` // This is the QR code, as a data URL.
	Linked  *channel.Linked `json:"linked,omitempty"`
	Owner   bool            `json:"owner,omitempty"` // The holder of the linked account has become its owner.
}

// Unlinked names the account that was signed out.
type Unlinked struct {
	Name string `json:"name"`
}
