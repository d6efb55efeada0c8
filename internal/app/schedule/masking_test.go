package schedule

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"chela/internal/tools/cron"
)

func TestAKeyThatBecomesKnownLaterIsMaskedInJobsAndTheirHistory(t *testing.T) {
	const key = "later-0123456789abcdef"
	withScheduler(t, "", says("I used "+key+" for it"), func(w *testEnv) {
		w.add(`{"name": "use ` + key + `", "schedule": {"everyMs": 60000}, "payload": {"message": "use ` + key + `"}}`)
		w.after(90*time.Second, 1)
		w.App.Secrets.Add(key)
		jobs, err := w.App.Jobs.List(w.Context(), cron.Query{})
		w.Must(err)
		runs, err := w.App.Jobs.Runs(w.Context(), cron.Query{})
		w.Must(err)
		shown, err := json.Marshal([]any{jobs, runs})
		w.Must(err)
		if text := string(shown); strings.Contains(text, key) || !strings.Contains(text, "I used [secret hidden] for it") {
			w.Errorf("shown: %s", text)
		}
	})
}
