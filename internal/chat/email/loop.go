package email

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"chela/internal/chat/channel"
)

// These limits end an exchange with a robot that does not say that it is one. A round is a mail that comes after one of ours.
const (
	maxRoundsAnHour = 30
	maxRoundsADay   = 120
	maxRepeats      = 3  // of one text, round after round
	minRepeatBytes  = 40 // people do write "yes" or "go on" many times
)

// exchange is the recent traffic with one address.
type exchange struct {
	Last    time.Time   `json:"last"`
	Rounds  []time.Time `json:"rounds"` // in the last day
	Text    string      `json:"text"`   // a digest of the last mail's words
	Repeats int         `json:"repeats"`
	// Held are the mails that came since the exchange was stopped.
	Held []location `json:"held,omitempty"`
}

// admit counts a mail, and returns why it must not be answered, or nil. Leaving it unanswered is what ends a loop. answered says
// whether we have written since the sender's last mail, so a batch of mails that arrive together is one round.
func (e *exchange) admit(at time.Time, m channel.Message, answered bool) error {
	soon := at.Sub(e.Last) < time.Hour // a person may well ask the same thing every morning
	e.Last, e.Rounds = at, slices.DeleteFunc(slices.Clone(e.Rounds), func(round time.Time) bool { return at.Sub(round) > 24*time.Hour })
	lastHour := slices.DeleteFunc(slices.Clone(e.Rounds), func(round time.Time) bool { return at.Sub(round) > time.Hour })
	// Digits are left out, since a robot's text differs by its ticket number or the time.
	words := strings.Map(func(r rune) rune { return keepIf(r, unicode.IsLetter(r)) }, m.Text)
	content := digest(words)
	for _, file := range m.Files { // the same note with another file is another mail
		content = digest(content, file.Name, file.Size)
	}
	if content != e.Text || len(words) < minRepeatBytes || !soon {
		e.Text, e.Repeats = content, 0
	} else if answered {
		e.Repeats++
	}
	switch {
	case e.Repeats >= maxRepeats:
		return fmt.Errorf("the same text came %d times in a row, which looks like a mail loop; write something else", maxRepeats+1)
	case len(e.Rounds) >= maxRoundsADay:
		return fmt.Errorf("%d mails went back and forth within a day, which looks like a mail loop; write again tomorrow", maxRoundsADay)
	case len(lastHour) >= maxRoundsAnHour:
		return fmt.Errorf("%d mails went back and forth within an hour, which looks like a mail loop; write again in an hour", maxRoundsAnHour)
	case answered:
		e.Rounds = append(e.Rounds, at)
	}
	return nil
}

// letters returns only the letters, digits and emoji of a text, which are what stays the same when a client quotes it.
func letters(text string) string {
	return strings.Map(func(r rune) rune {
		return keepIf(r, unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.Is(unicode.So, r))
	}, text)
}

// keepIf is for strings.Map.
func keepIf(r rune, keep bool) rune {
	if keep {
		return r
	}
	return -1
}
