package app_test

import (
	"testing"

	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
)

func TestCallsRunWhateverTheFinishReason(t *testing.T) {
	overBothAPIs(t, func(r *apptest.Rig) {
		step := mark()
		step.Finish = fakemodel.Stop
		r.Model.Play(step, reply{Text: "done"})
		replied(r, r.Say("go"), "done")
		check.Equal(r, r.Read("marks"), "ran\n", "marks")
	})
}

func TestAnAnswerThatComesAfterItsTimeoutIsNotUsed(t *testing.T) {
	r := start(t, withFallback+`, models: {providers: {fake: {firstTokenTimeoutSeconds: 1}}}`)
	release := make(chan struct{})
	late := mark()
	late.Gate = release
	r.Model.Script(func(req fakemodel.Request) reply {
		if req.Model == "b" {
			if err := r.Model.AwaitDisconnects(t.Context(), 1); err != nil {
				t.Error("the first model's request was not cancelled:", err)
			}
			return reply{Text: "from b"}
		}
		return late
	})
	replied(t, r.Say("hi"), "from b")
	close(release)
	check.Equal(t, r.Read("marks"), "", "marks")
	check.Equal(t, len(r.Entries(apptest.Main)), 2, "entries")
}
