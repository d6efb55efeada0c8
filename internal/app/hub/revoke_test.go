package hub

import (
	"errors"
	"strings"
	"testing"
	"time"

	"chela/internal/api"
	"chela/internal/core/work"
	"chela/internal/store"
)

func allowing(others string) string {
	return `commands: {ownerAllowFrom: ["telegram:1"]}, channels: {telegram: {botToken: "t", streaming: "off", allowFrom: ["1", "@kept", ` + others + `]}}`
}

func TestNothingMoreIsSentToARevokedSender(t *testing.T) {
	test(t, allowing(`"2"`), func(r *rig) {
		r.Must(r.DB.AddPairing(r.Context(), store.Pairing{Channel: "telegram", Account: "default", Sender: stranger}))
		r.failAll(errors.New("502"))
		named := r.direct("4", "hello")
		named.From.Username = "kept"
		r.take(named)
		for _, sender := range []string{owner, guest, stranger} {
			r.write(sender, "hello")
		}
		_, err := r.App.Pairings.Revoke(r.Context(), api.PairingQuery{Who: stranger})
		r.Must(err)
		r.App.Reconfigure(r.Config(allowing(``)))
		r.failAll(nil)
		r.pass(time.Minute)
		for chat, want := range map[string]string{owner: "pong", "4": "pong", guest: "", stranger: ""} {
			r.shows(chat, want)
		}
		if unsent := r.status().Unsent; len(unsent) != 2 || !strings.Contains(unsent[0].Error, "no longer") {
			t.Errorf("%+v", unsent)
		}
	})
}

func TestTakingASenderOutOfTheConfigStopsTheirRuns(t *testing.T) {
	for _, whileDown := range []bool{false, true} {
		test(t, allowing(`"2"`), func(r *rig) {
			r.script(true, says(strings.Repeat("word ", 40)))
			r.write(owner, "hello")
			r.write(guest, "hello")
			r.write(guest, "again")
			if whileDown {
				r.stop()
			}
			if r.App.Reconfigure(r.Config(allowing(``))); whileDown {
				r.start()
			}
			r.pass(time.Minute)
			for key, want := range map[string]work.Status{"1": work.OK, "2": work.Aborted, "3": work.Aborted} {
				if got, err := r.App.Turns.Outcome(r.Context(), "telegram:default:"+key); err != nil || got == nil || got.Status != want {
					t.Errorf("message %s ended as %+v, %v", key, got, err)
				}
			}
			r.shows(guest, "")
		})
	}
}
