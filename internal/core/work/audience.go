package work

import (
	"slices"
	"strings"
)

// Audience says who will read what a run produces. It decides which parts of the history the run's requests may
// contain.
type Audience string

// The audiences, from the least trusted to the most.
const (
	Guests Audience = "guests" // a guest started the run
	Public Audience = "public" // the owner started the run for other people, as with a job that delivers to a guest
	Mixed  Audience = "mixed"  // the owner started the run in a chat where other people read the reply
	Owner  Audience = "owner"  // only the owner reads the reply
)

// CanRead reports whether a run for a may see everything that a run for other produced.
func (a Audience) CanRead(other Audience) bool {
	order := []Audience{Guests, Public, Mixed, Owner}
	return slices.Index(order, a) >= slices.Index(order, other)
}

// OwnerInPublic reports whether the owner started the run and other people read its reply. Those people may see what
// the run says in the chat, and nothing else that it did.
func (a Audience) OwnerInPublic() bool { return a == Public || a == Mixed }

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

// DefaultAudience returns the audience that is assumed for a session's entries that name none, such as imported
// entries.
func DefaultAudience(key string) Audience {
	switch {
	case Shared(key):
		return Mixed
	case IsDirectChat(key):
		return Guests
	default:
		return Owner
	}
}

// IsDirectChat reports whether the session at key is the direct chat of one person on a chat platform. A group's key
// can have the same word in it, where the sender chooses the id of a thread.
func IsDirectChat(key string) bool {
	return !Shared(key) && strings.Contains(":"+NameOf(key), ":direct:")
}
