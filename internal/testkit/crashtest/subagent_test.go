//go:build linux

package crashtest

import (
	"context"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"chela/internal/store"
	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
)

// delegating is a model that hands a task down two levels.
func delegating(req fakemodel.Request) fakemodel.Reply {
	switch fresh := req.Fresh(); {
	case strings.Contains(fresh, "[Report"):
		return fakemodel.Reply{Text: fresh[strings.LastIndexByte(fresh, ' ')+1:]}
	case strings.Contains(fresh, " talk>"):
		return fakemodel.Reply{Calls: []fakemodel.Call{{Name: "sessions_spawn", Args: `{"task": "pass it on"}`}}}
	case strings.Contains(fresh, "pass it on"):
		return fakemodel.Reply{Calls: []fakemodel.Call{{Name: "sessions_spawn", Args: `{"task": "count"}`}}}
	case strings.Contains(fresh, "count"):
		return fakemodel.Reply{Text: "total=9137"}
	}
	return fakemodel.Reply{Text: "NO_REPLY"}
}

// TestSubagentsSurviveAKill kills at every ninth commit boundary, or with CHELA_TEST_EVERY_BOUNDARY at each.
func TestSubagentsSurviveAKill(t *testing.T) {
	t.Parallel()
	stride := 9
	if os.Getenv("CHELA_TEST_EVERY_BOUNDARY") != "" {
		stride = 1
	}
	for boundary, reached := 1, true; reached && !t.Failed(); boundary += stride {
		reached = false
		t.Run(fmt.Sprint(boundary), func(t *testing.T) {
			w := newTestEnv(t, t.TempDir(), fakemodel.OpenAI)
			w.model.Script(delegating)
			s, err := store.Open(t.Context(), w.state, store.Options{})
			check.Must(w, err)
			defer s.Close()
			u, p := w.newUser("main"), w.start(boundary)
			done := make(chan error, 1)
			go func() { done <- delegate(t.Context(), u, s) }()
			select {
			case <-p.ended:
				w.awaitExit(p, syscall.SIGKILL)
				p, reached = w.start(0), true
				check.Must(w, <-done)
			case err := <-done:
				check.Must(w, err)
			}
			w.end(p, syscall.SIGKILL)

			sessions, _, err := s.Sessions(t.Context(), store.SessionFilter{})
			if check.Must(w, err); len(sessions) != 3 {
				t.Errorf("%d sessions, want a parent, a child and a grandchild", len(sessions))
			}
			parent, err := s.Session(t.Context(), u.key)
			check.Must(w, err)
			entries, err := s.LiveEntries(t.Context(), parent)
			check.Must(w, err)
			var said string
			for _, e := range entries {
				said += fmt.Sprintf("%s: %s\n", e.Message.Role, e.Message.Text())
			}
			if strings.Count(said, "user: total=9137") != 1 || strings.Count(said, "assistant: total=9137") != 1 || !strings.Contains(said, "accepted") {
				t.Errorf("the parent has:\n%s", said)
			}
		})
	}
}

func delegate(ctx context.Context, u *user, s *store.Store) error {
	if err := u.say(talk, 0); err != nil {
		return err
	}
	return retry(u.w.Context(), func() error {
		if keys, err := s.UnfinishedSessions(ctx); err != nil || len(keys) > 0 {
			return fmt.Errorf("work is left: %s", fmt.Sprint(keys, err))
		}
		return nil
	})
}
