package runner_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"chela/internal/api"
	"chela/internal/core/event"
	"chela/internal/core/llm"
	"chela/internal/core/work"
	"chela/internal/engine/runner"
	"chela/internal/store"
	"chela/internal/testkit/apptest"
)

func TestStopEndsOneSessionsWorkAndFreesIt(t *testing.T) {
	play(t, `messages: {queue: {mode: "followup"}}`, func(s *stage) {
		s.send("A")
		s.send("B")
		s.send("other", to("other"))
		runs, err := s.App.Turns.Stop(s.Context(), api.StopRequest{SessionKey: apptest.Main})
		s.Must(err)
		equal(s, "runs", runs, []string{"A", "B"})
		s.ended("A", "stopped")
		s.ended("B", "stopped")
		s.send("C")
		s.expect("A+C", "other")
	})
}

func TestStopOfOneInputLeavesTheOthers(t *testing.T) {
	play(t, `messages: {queue: {mode: "followup"}}`, func(s *stage) {
		for _, text := range []string{"A", "B", "C"} {
			s.send(text)
		}
		for _, id := range []string{"B", "nobody", "A"} {
			s.expect("A")
			_, err := s.App.Turns.Stop(s.Context(), api.StopRequest{SessionKey: apptest.Main, InputID: id})
			s.Must(err)
		}
		s.finish("A+C")
		s.ended("B", "stopped")
	})
}

func TestStoppedJobNoLongerMakesChatWaitForABackgroundSlot(t *testing.T) {
	play(t, `agents: {defaults: {maxConcurrent: 1}}`, func(s *stage) {
		s.send("long job", to("job"), lane(work.Background))
		s.send("next job", lane(work.Background))
		s.send("/stop")
		s.send("chat")
		s.expect("chat", "long job")
	})
}

func TestChangeEndsTheRunAndRefusesWhatWaited(t *testing.T) {
	for action, cause := range map[api.Action]string{api.Reset: "session_changed", api.Delete: "session_changed", api.Archive: "archived"} {
		t.Run(string(action), func(t *testing.T) {
			play(t, "", func(s *stage) {
				s.send("A")
				s.send("B")
				_, err := s.App.Sessions.Change(s.Context(), api.ChangeRequest{SessionKey: apptest.Main, Action: action})
				s.Must(err)
				s.ended("A", "stopped")
				equal(s, "retryable", s.ended("B", cause).Retryable(), action != api.Archive)
				equal(s, "ends", len(s.seen(event.End)), 2)
				s.expect()

				if action == api.Archive {
					if _, err := s.App.Turns.Send(s.Context(), input("C")); !errors.Is(err, store.ErrArchived) {
						s.Errorf("an archived session gave %v", err)
					}
					return
				}
				s.send("C")
				equal(s, "messages", len(s.finish("C").Messages), 1)
			})
		})
	}
}

func TestTimeLimit(t *testing.T) {
	play(t, "", func(s *stage) {
		s.send("usual", to("a"))
		s.send("short", to("b"), func(in *work.Input) { in.TimeoutSeconds = 5 })
		s.send("endless", to("c"), func(in *work.Input) { in.TimeoutSeconds = -1 })
		time.Sleep(5 * time.Second)
		s.ended("short", "timeout")
		time.Sleep(594 * time.Second)
		s.expect("endless", "usual")
		time.Sleep(time.Second)
		s.ended("usual", "timeout")
		time.Sleep(1000 * time.Hour)
		s.expect("endless")
	})
}

func TestDrainFinishesWhatItCanAndLeavesTheRestForTheRestart(t *testing.T) {
	play(t, `messages: {queue: {mode: "followup"}}`, func(s *stage) {
		s.send("A")
		s.send("B")
		s.send("C")
		s.send("quick", to("quick"))
		waited := make(chan error, 1)
		go func() { _, err := s.App.Turns.Wait(s.Context(), "B"); waited <- err }()
		ctx, cancel := context.WithTimeout(s.Context(), time.Minute)
		defer cancel()
		go s.App.Drain(ctx)

		s.finish("quick")
		s.ended("quick", "re quick")
		if _, err := s.App.Turns.Send(s.Context(), input("late")); !errors.Is(err, runner.ErrDraining) {
			s.Errorf("a message during the drain gave %v", err)
		}
		if err := <-waited; !errors.Is(err, runner.ErrDeferred) {
			s.Errorf("a waiter was told %v", err)
		}
		for range 4 { // a shutdown is no crash, however often it comes
			s.Restart()
			s.expect("A")
		}
		for _, text := range []string{"A", "B", "C"} {
			s.finish(text)
			equal(s, "notices", len(s.ended(text, "re "+text).Notices), 0)
		}
		equal(s, "entries", len(s.Entries(apptest.Main)), 6)
	})
}

func TestLimitsCountWhatARunDidBeforeARestart(t *testing.T) {
	play(t, `agents: {defaults: {maxModelCalls: 2, timeoutSeconds: 100}}`, func(s *stage) {
		s.send("steps", to("a"))
		s.send("time", to("b"))
		s.answer("steps", apptest.Call("glob", `{"pattern":"a"}`))
		time.Sleep(70 * time.Second)
		s.Restart()
		s.answer("", apptest.Call("glob", `{"pattern":"b"}`))
		s.ended("steps", "limit")
		time.Sleep(29 * time.Second)
		s.expect("time")
		time.Sleep(time.Second)
		s.ended("time", "timeout")
	})
}

func TestTwoProcessesTakeTurnsAtASession(t *testing.T) {
	play(t, "", func(s *stage) {
		other, _ := s.Open()
		s.send("A")
		_, err := other.Turns.Send(s.Context(), input("B"))
		s.Must(err)
		_, err = other.Turns.Send(s.Context(), input("apart", to("apart")))
		s.Must(err)
		time.Sleep(time.Second)
		s.expect("A", "apart")
		if _, err := other.Turns.Stop(s.Context(), api.StopRequest{SessionKey: apptest.Main, InputID: "A"}); !errors.Is(err, runner.ErrOtherProcess) {
			s.Errorf("stopping another process's run gave %v", err)
		}
		s.finish("A")
		time.Sleep(time.Second)
		equal(s, "messages", len(s.finish("B").Messages), 3)
	})
}

func TestResetByAnotherProcessMakesTheRunsWritesStale(t *testing.T) {
	play(t, "", func(s *stage) {
		s.send("A")
		other, _ := s.Open()
		_, err := other.Sessions.Change(s.Context(), api.ChangeRequest{SessionKey: apptest.Main, Action: api.Reset})
		s.Must(err)
		s.answer("A", apptest.Call("write", `{"path":"a.txt","content":"x"}`))
		s.ended("A", "stopped")
		equal(s, "ends", len(s.seen(event.End)), 1)
		equal(s, "the file", s.Read("a.txt"), "")
		equal(s, "entries", len(s.Entries(apptest.Main)), 0)
	})
}

func TestIdleSessionRollsOverWithTheInputsThatWait(t *testing.T) {
	play(t, `session: {reset: {mode: "idle", idleMinutes: 5}}, agents: {defaults: {maxConcurrent: 1}}`, func(s *stage) {
		s.send("A")
		s.finish("A")
		s.send("hog", to("hog"))
		s.send("B", mode(work.Followup))
		s.send("C", mode(work.Followup))
		time.Sleep(5 * time.Minute)
		s.finish("hog")
		equal(s, "messages", len(s.finish("B").Messages), 1)
		equal(s, "messages", len(s.finish("C").Messages), 3)
		if b := s.ended("B", "re B"); len(b.Notices) != 1 || b.SessionID == s.ended("A", "re A").SessionID {
			s.Errorf("outcome: %+v", b)
		}
	})
}

func TestOldRunsArePrunedAndConversationsStay(t *testing.T) {
	play(t, "", func(s *stage) {
		for _, text := range []string{"old", "new"} {
			s.send(text)
			s.finish(text)
			time.Sleep(20 * 24 * time.Hour)
		}
		s.Must(s.App.Maintenance.Prune(s.Context()))
		if _, err := s.App.Turns.Outcome(s.Context(), "old"); !errors.Is(err, store.ErrNotFound) {
			s.Errorf("the old run gave %v", err)
		}
		s.ended("new", "re new")
		equal(s, "entries", len(s.Entries(apptest.Main)), 4)
	})
}

func TestAChangeEndsWaitingInputsWithoutASlot(t *testing.T) {
	play(t, `agents: {defaults: {maxConcurrent: 1}}`, func(s *stage) {
		s.send("hog", to("hog"))
		s.send("A")
		_, err := s.App.Sessions.Change(s.Context(), api.ChangeRequest{SessionKey: apptest.Main, Action: api.Reset})
		s.Must(err)
		s.ended("A", "session_changed")
		s.send("B")
		s.expect("hog")
		s.finish("hog")
		s.finish("B")
		equal(s, "ends", len(s.seen(event.End)), 3)
	})
}

func TestAReplyAtTheOutputLimitIsAnnouncedOnce(t *testing.T) {
	play(t, "", func(s *stage) {
		cut := apptest.Text("half")
		cut.StopReason = llm.StopLength
		s.send("A")
		s.answer("A", cut)
		equal(s, "notices in the outcome", len(s.ended("A", "half").Notices), 1)
		equal(s, "notices announced", len(s.seen(event.Notice)), 1)
	})
}

func TestCompactingATinyConversationReportsNoGrowth(t *testing.T) {
	play(t, `agents: {defaults: {compaction: {memoryFlush: {enabled: false}}}}`, func(s *stage) {
		s.send("A")
		s.finish("A")
		s.send("/compact")
		s.answer(s.pending()[0].fresh(), apptest.Text("a summary that is longer than what it sums up"))
		s.ended("/compact", "Compacted the conversation, which was too short for that to free any room.")
	})
}
