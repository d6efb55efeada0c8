package work

import (
	"strings"
	"testing"

	"chela/internal/testkit/check"
)

func TestAlert(t *testing.T) {
	long := strings.Repeat("警", 301)
	for reply, want := range map[string]string{
		"HEARTBEAT_OK": "", "**HEARTBEAT_OK**": "", "All quiet. HEARTBEAT_OK.": "", "HEARTBEAT_OK " + long: long,
		"The disk is full.": "The disk is full.", "I would say HEARTBEAT_OK but no": "I would say HEARTBEAT_OK but no",
	} {
		check.Equal(t, Alert(reply), want, reply)
	}
}

func TestAGuestIsNotShownTheFiguresOfALimit(t *testing.T) {
	outcome := Outcome{Status: Failed, Cause: CauseLimit, Error: "spending.guestsPerDay.usd allows $1"}
	for owner, want := range map[bool]string{
		true:  "⚠️ " + outcome.Error,
		false: "⚠️ I have reached a usage limit and cannot answer this now. Try again later, or ask the owner.",
	} {
		in := Input{SessionKey: "agent:main:main", From: Sender{Owner: owner}, Route: Route{Channel: "telegram", To: "1"}}
		if out, _ := in.Outgoing(outcome); out.Text != want {
			t.Errorf("owner %v: got %q", owner, out.Text)
		}
	}
}
