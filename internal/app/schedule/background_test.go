//go:build unix

package schedule

import (
	"strings"
	"testing"

	"chela/internal/store"
	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
)

// This test has a real clock, because its commands are real processes.
func TestTheEndOfAnUnattendedRunsCommandReachesTheOwner(t *testing.T) {
	for _, by := range []string{"heartbeat", "job"} {
		t.Run(by, func(t *testing.T) {
			t.Parallel()
			w := &testEnv{Rig: apptest.New(t, apptest.Setup{Config: telegram + `agents: {defaults: {heartbeat: {every: "1s"}}}`})}
			w.Model.Script(func(req fakemodel.Request) fakemodel.Reply {
				switch {
				case strings.Contains(req.Fresh(), "saved-42"):
					return fakemodel.Reply{Text: "The backup is done."}
				case req.Fresh() == "":
					return fakemodel.Reply{Text: "HEARTBEAT_OK"}
				}
				w.Write("HEARTBEAT.md", "")
				return fakemodel.Reply{Calls: []fakemodel.Call{{Name: "exec", Args: `{"command": "sleep 1; echo saved-$((6*7))", "background": true}`}}}
			})
			w.run()
			defer w.stop()
			if by == "heartbeat" {
				w.Write("HEARTBEAT.md", "- back up")
			} else {
				_, err := w.App.Jobs.RunNow(t.Context(), w.add(`{"schedule": {"expr": "5 0 1 1 *"}, "payload": {"message": "back up"}}`))
				check.Must(t, err)
			}
			var sent []store.Delivery
			check.Eventually(t, "a message", func() bool {
				sent, _ = w.DB.UnsentDeliveries(t.Context(), 10)
				return len(sent) > 0
			})
			check.Equal(t, sent[0].Message.Route.To+": "+sent[0].Message.Text, "7: The backup is done.")
		})
	}
}
