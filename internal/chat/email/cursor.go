package email

import (
	"maps"
	"slices"
	"time"

	"github.com/emersion/go-imap/v2"
)

const (
	cursorFile = "cursor.json"
	// memory is how long a mail is remembered. Servers give up on a delivery after about five days.
	memory      = 7 * 24 * time.Hour
	maxRefusals = 5
)

// cursor records how far the mailbox has been read. UIDs only save work. What keeps a mail from being answered twice, after
// the server has renumbered the folder or somebody has sent the mail again, is that it is either in Seen or older than Horizon.
type cursor struct {
	Mailbox     string   `json:"mailbox"` // the user and the folder that this is about
	UIDValidity uint32   `json:"uidValidity"`
	LastUID     imap.UID `json:"lastUid"`
	// Horizon is a week before the folder was last read to its end, so it stands still while chela is not running.
	Horizon time.Time `json:"horizon"`
	// Seen has the date of each mail, by its key.
	Seen map[string]time.Time `json:"seen"`

	Exchanges map[string]exchange `json:"exchanges"` // by address
	Refusals  []refusal           `json:"refusals"`
}

// refusal is why the last mail of a sender who is admitted was not answered.
type refusal struct {
	From string    `json:"from"`
	At   time.Time `json:"at"`
	Why  string    `json:"why"`
}

func newCursor(mailbox string, now time.Time) *cursor {
	return &cursor{Mailbox: mailbox, Horizon: now.Add(-memory), Seen: map[string]time.Time{}, Exchanges: map[string]exchange{}}
}

// advance moves the horizon after the folder has been read to its end, and reports whether that is worth saving.
func (c *cursor) advance(now time.Time) bool {
	horizon := now.Add(-memory)
	if horizon.Sub(c.Horizon).Abs() < time.Hour { // a clock that was wrong may have put the horizon in the future
		return false
	}
	c.Horizon = horizon
	maps.DeleteFunc(c.Seen, func(_ string, date time.Time) bool { return date.Before(horizon) })
	maps.DeleteFunc(c.Exchanges, func(_ string, e exchange) bool { return e.Last.Before(horizon) && len(e.Held) == 0 })
	c.Refusals = slices.DeleteFunc(c.Refusals, func(r refusal) bool { return r.At.Before(horizon) })
	return true
}

// noteOutcome records why a sender's mail was refused, or with a nil error forgets that one was.
func (c *cursor) noteOutcome(m envelope, why error) {
	c.Refusals = slices.DeleteFunc(c.Refusals, func(r refusal) bool { return r.From == m.from.Address })
	if why != nil {
		c.Refusals = keepLast(append(c.Refusals, refusal{m.from.Address, m.arrived, why.Error()}), maxRefusals)
	}
}

func keepLast[T any](list []T, n int) []T { return list[max(len(list)-n, 0):] }
