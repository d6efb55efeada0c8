package transcript

import (
	"testing"

	"chela/internal/core/work"
	"chela/internal/testkit/check"
)

func TestATrimThatOnlyShortensHoldsForItsOwnAudience(t *testing.T) {
	for _, row := range []struct {
		trim    Trim
		madeFor work.Audience
		holds   bool
	}{
		{Trim{Stubs: true}, work.Mixed, true}, {Trim{Stubs: true}, work.Guests, false}, {Trim{ResultBytes: 9}, work.Guests, false},
		{Trim{ResultBytes: 9}, "", true}, {Trim{Images: true}, work.Guests, true},
	} {
		_, holds := NewView("agent:main:discord:group:1", "run", work.Mixed).Entry(Entry{Trim: &row.trim, Audience: row.madeFor})
		check.Equal(t, holds, row.holds, row)
	}
}
