package app_test

import (
	"context"
	"sync/atomic"
	"testing"

	"chela/internal/app"
	"chela/internal/core/llm"
	"chela/internal/store"
	"chela/internal/testkit/apptest"
)

// The sender's context ends during the commit that marks the command as begun, as when a channel reconnects.
func TestACommandThatHasBegunIsFinishedAfterItsSenderHasLeft(t *testing.T) {
	for text, want := range map[string]string{
		"/think high":      "Thinking: high",
		"/new hello there": "answered",
	} {
		t.Run(text, func(t *testing.T) {
			ctx, leave := context.WithCancel(t.Context())
			defer leave()
			var opened atomic.Bool
			r := apptest.New(t, apptest.Setup{App: app.Options{
				Provider: apptest.Provider(func(context.Context, llm.Request) (llm.Message, error) { return apptest.Text("answered"), nil }),
				Store: store.Options{AroundCommit: func() {
					if opened.Load() {
						leave()
					}
				}},
			}})
			opened.Store(true)
			receipt, err := r.App.Turns.Send(ctx, apptest.Input(text))
			r.Must(err)
			replied(t, r.Wait(receipt.ID), want)
		})
	}
}
