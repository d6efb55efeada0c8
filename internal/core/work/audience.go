package work

import (
	"slices"
	"strings"
)

// Audience says who will read what a run produces. That decides what its requests may hold.
type Audience string

// The audiences, from the least trusted to the most.
const (
	Guests Audience = "guests" // the run is a guest's
	Public Audience = "public" // the run is the owner's, and is made for other people, like a job that delivers to a guest
	Mixed  Audience = "mixed"  // the run is the owner's, and other people read its reply
	Owner  Audience = "owner"  // only the owner reads it
)

// Reads reports whether a run for a may see everything that a run for other produced.
func (a Audience) Reads(other Audience) bool {
	order := []Audience{Guests, Public, Mixed, Owner}
	return slices.Index(order, a) >= slices.Index(order, other)
}

// Overheard reports whether the run is the owner's and other people read its reply. They may see
// what it says in the chat, and nothing else of it.
func (a Audience) Overheard() bool { return a == Public || a == Mixed }

// Audience returns the audience of the run that in starts.
func (in Input) Audience() Audience {
	switch {
	case !in.From.Owner:
		return Guests
	case in.Options.Public:
		return Public
	case Shared(in.SessionKey) && in.Route.Channel != "":
		return Mixed
	default:
		return Owner
	}
}

// UsualAudience is assumed for the entries of the session at key that name no audience, such as imported ones.
func UsualAudience(key string) Audience {
	switch {
	case Shared(key):
		return Mixed
	case OneSender(key):
		return Guests
	default:
		return Owner
	}
}

// OneSender reports whether the session at key is the direct chat of one person on a chat platform.
func OneSender(key string) bool { return strings.Contains(":"+NameOf(key), ":direct:") }
