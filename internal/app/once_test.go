package app_test

import (
	"testing"

	"chela/internal/app"
	"chela/internal/core/work"
	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
)

func TestACommandThatWasCutOffIsNotCarriedOutAgain(t *testing.T) {
	r := start(t, "")
	r.Say("hello")
	before, err := r.App.Sessions.Get(t.Context(), apptest.Main)
	r.Must(err)
	in := apptest.Input("/new")
	in.ID = "delivered twice"
	_, err = r.DB.BeginCommand(t.Context(), in.ID) // all that a process which died in the command has left
	r.Must(err)

	check.Contains(t, r.Wait(r.Send(in)).Error, "cut off")
	after, err := r.App.Sessions.Get(t.Context(), apptest.Main)
	r.Must(err)
	check.Equal(t, after.ID, before.ID, "the transcript")
}

func TestAnEventOutlivesAMessageThatIsStoppedInTheQueue(t *testing.T) {
	r := start(t, "")
	r.Model.Play(reply{Hang: true}, reply{Text: "ok"}, reply{Text: "ok"})
	r.Send(apptest.Input("slow"))
	r.Must(r.Model.AwaitRequests(t.Context(), 1))
	r.Must(r.App.Turns.Wake(t.Context(), app.Wake{ID: "event", Text: "the parcel has come", Later: true}))
	waiting := apptest.Input("withdrawn")
	waiting.Mode = work.Followup
	r.Send(waiting)
	r.Say("/stop")

	r.Say("any news?")
	check.Contains(t, r.Model.LastRequest().Fresh(), "the parcel has come")
	r.Say("and now?")
	check.Omits(t, r.Model.LastRequest().Fresh(), "parcel")
}
