package app_test

import (
	"fmt"
	"sync"
	"testing"

	"chela/internal/core/work"
	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
)

func TestRetryTakesUpOnlyTheSendersOwnFailedTurn(t *testing.T) {
	r := start(t, "")
	failed(t, r.Say("/retry"), work.CauseConfig, "nothing to retry")

	r.Model.Play(mark(), failure(400, "no"), reply{Text: "done"})
	failed(t, r.Say("leave a mark"), work.CauseModel, "no")
	replied(t, r.Say("/retry"), "done")
	check.Equal(t, r.Read("marks"), "ran\n", "the marks")
	failed(t, r.Say("/retry"), work.CauseConfig, "nothing to retry")

	r.Model.Play(failure(400, "no"))
	guest := apptest.Input("leave a mark")
	guest.From = work.Sender{Channel: "telegram", ID: "7"}
	failed(t, r.Wait(r.Send(guest)), work.CauseModel, "no")
	failed(t, r.Say("/retry"), work.CauseConfig, "another sender")
}

func TestRetriesThatComeTogetherStartOneRun(t *testing.T) {
	r := start(t, "")
	r.Model.Play(failure(400, "no"), reply{Text: "done"})
	failed(t, r.Say("hello"), work.CauseModel, "no")
	var senders sync.WaitGroup
	for n := range 8 {
		in := apptest.Input("/retry")
		in.ID = fmt.Sprint("retry", n)
		senders.Go(func() { r.Wait(r.Send(in)) })
	}
	senders.Wait()
	check.Equal(t, len(r.Model.Requests()), 2)
}
