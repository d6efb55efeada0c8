package app_test

import (
	"testing"

	"chela/internal/app"
	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
)

func TestCommandsRestartGovernsEveryRestartFromAChat(t *testing.T) {
	restarts := 0
	r := apptest.New(t, apptest.Setup{App: app.Options{Restart: func() { restarts++ }}})
	in, guest := apptest.Input("/restart"), apptest.Input("/restart")
	in.ID, guest.From.Owner = "sent-twice", false
	r.Wait(r.Send(in))
	r.Wait(r.Send(in))
	r.Wait(r.Send(guest))

	r.App.Reconfigure(r.Config(`commands: {restart: false}`))
	for _, said := range []string{r.Say("/restart").Error, toolResult(r, "gateway", `{"action": "restart"}`)} {
		check.Contains(t, said, "commands.restart")
	}
	check.Equal(t, restarts, 1, "restarts")
}
