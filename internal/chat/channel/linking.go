package channel

import (
	"context"
	"errors"
)

// Linker is an Adapter whose account is a device that the user links to their phone, and not a token in the config. It keeps
// its keys in the account's DataDir. Neither method is called while Receive runs.
type Linker interface {
	// Link calls show with each new code until the user has accepted one, and returns once the keys are on disk. With a
	// phone number it asks for a code to type, and otherwise for QR codes. If the account is linked already, it returns at once.
	Link(ctx context.Context, phone string, show func(LinkCode)) (Linked, error)
	// Unlink signs the device out and deletes its keys. It also succeeds if the account is not linked.
	Unlink(ctx context.Context) error
}

// LinkCode is what the user needs to accept a link. It replaces the code before it, and has one of its fields set.
type LinkCode struct {
	QR   string `json:"qr,omitempty"`   // to be drawn as a QR code
	Code string `json:"code,omitempty"` // to be typed on the phone
}

// Linked is the account that a device was linked to.
type Linked struct {
	ID   string `json:"id"` // as Person.ID has it when the account's holder writes
	Name string `json:"name,omitempty"`
}

// ErrNotLinked is what a Linker's other methods return, wrapped or not, before Link has succeeded and after the device was signed out.
// It is not Permanent, so replies wait for the next link.
var ErrNotLinked = errors.New("it is not linked")
