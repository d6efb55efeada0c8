package runner_test

import (
	"context"
	"testing"
	"time"

	"chela/internal/api"
	"chela/internal/core/event"
	"chela/internal/core/llm"
	"chela/internal/core/work"
	"chela/internal/engine/runner"
	"chela/internal/store"
	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
)

func TestStopEndsOneSessionsWorkAndFreesIt(t *testing.T) {
	onFakeClock(t, `messages: {queue: {mode: "followup"}}`, func(s *clockRig) {
		s.send("A")
		s.send("B")
		s.send("other", to("other"))
		runs, err := s.App.Turns.Stop(s.Context(), api.StopRequest{SessionKey: apptest.Main})
		s.Must(err)
		check.Equal(s, runs, []string{"A", "B"}, "runs")
		s.ended("A", "stopped")
		s.ended("B", "stopped")
		s.send("C")
		s.expect("A+C", "other")
	})
}

func TestStopOfOneInputLeavesTheOthers(t *testing.T) {
	onFakeClock(t, `messages: {queue: {mode: "followup"}}`, func(s *clockRig) {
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
	onFakeClock(t, `agents: {defaults: {maxConcurrent: 1}}`, func(s *clockRig) {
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
			onFakeClock(t, "", func(s *clockRig) {
				s.send("A")
				s.send("B")
				_, err := s.App.Sessions.Change(s.Context(), api.ChangeRequest{SessionKey: apptest.Main, Action: action})
				s.Must(err)
				s.ended("A", "stopped")
				check.Equal(s, s.ended("B", cause).Retryable(), action != api.Archive, "retryable")
				check.Equal(s, len(s.seen(event.End)), 2, "ends")
				s.expect()

				if action == api.Archive {
					_, err := s.App.Turns.Send(s.Context(), input("C"))
					check.ErrorIs(s, err, store.ErrArchived, "an archived session gave")
					return
				}
				s.send("C")
				check.Equal(s, len(s.finish("C").Messages), 1, "messages")
			})
		})
	}
}

func TestTimeLimit(t *testing.T) {
	onFakeClock(t, "", func(s *clockRig) {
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
	onFakeClock(t, `messages: {queue: {mode: "followup"}}`, func(s *clockRig) {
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
		_, err := s.App.Turns.Send(s.Context(), input("late"))
		check.ErrorIs(s, err, runner.ErrDraining, "a message during the drain gave")
		check.ErrorIs(s, <-waited, runner.ErrDeferred, "a waiter was told")
		for range 4 { // a shutdown is no crash, however often it comes
			s.Restart()
			s.expect("A")
		}
		for _, text := range []string{"A", "B", "C"} {
			s.finish(text)
			check.Equal(s, len(s.ended(text, "re "+text).Notices), 0, "notices")
		}
		check.Equal(s, len(s.Entries(apptest.Main)), 6, "entries")
	})
}

func TestLimitsCountWhatARunDidBeforeARestart(t *testing.T) {
	onFakeClock(t, `agents: {defaults: {maxModelCalls: 2, timeoutSeconds: 100}}`, func(s *clockRig) {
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
	onFakeClock(t, "", func(s *clockRig) {
		other, _ := s.Open()
		s.send("A")
		_, err := other.Turns.Send(s.Context(), input("B"))
		s.Must(err)
		_, err = other.Turns.Send(s.Context(), input("apart", to("apart")))
		s.Must(err)
		time.Sleep(time.Second)
		s.expect("A", "apart")
		_, err = other.Turns.Stop(s.Context(), api.StopRequest{SessionKey: apptest.Main, InputID: "A"})
		check.ErrorIs(s, err, runner.ErrOtherProcess, "stopping another process's run gave")
		s.finish("A")
		time.Sleep(time.Second)
		check.Equal(s, len(s.finish("B").Messages), 3, "messages")
	})
}

func TestResetByAnotherProcessMakesTheRunsWritesStale(t *testing.T) {
	onFakeClock(t, "", func(s *clockRig) {
		s.send("A")
		other, _ := s.Open()
		_, err := other.Sessions.Change(s.Context(), api.ChangeRequest{SessionKey: apptest.Main, Action: api.Reset})
		s.Must(err)
		s.answer("A", apptest.Call("write", `{"path":"a.txt","content":"x"}`))
		s.ended("A", "stopped")
		check.Equal(s, len(s.seen(event.End)), 1, "ends")
		check.Equal(s, s.Read("a.txt"), "", "the file")
		check.Equal(s, len(s.Entries(apptest.Main)), 0, "entries")
	})
}

func TestIdleSessionRollsOverWithTheInputsThatWait(t *testing.T) {
	onFakeClock(t, `session: {reset: {mode: "idle", idleMinutes: 5}}, agents: {defaults: {maxConcurrent: 1}}`, func(s *clockRig) {
		s.send("A")
		s.finish("A")
		s.send("hog", to("hog"))
		s.send("B", mode(work.Followup))
		s.send("C", mode(work.Followup))
		time.Sleep(5 * time.Minute)
		s.finish("hog")
		check.Equal(s, len(s.finish("B").Messages), 1, "messages")
		check.Equal(s, len(s.finish("C").Messages), 3, "messages")
		if b := s.ended("B", "re B"); len(b.Notices) != 1 || b.SessionID == s.ended("A", "re A").SessionID {
			s.Errorf("outcome: %+v", b)
		}
	})
}

func TestOldRunsArePrunedAndConversationsStay(t *testing.T) {
	onFakeClock(t, "", func(s *clockRig) {
		for _, text := range []string{"old", "new"} {
			s.send(text)
			s.finish(text)
			time.Sleep(20 * 24 * time.Hour)
		}
		s.Must(s.App.Maintenance.Prune(s.Context()))
		_, err := s.App.Turns.Outcome(s.Context(), "old")
		check.ErrorIs(s, err, store.ErrNotFound, "the old run gave")
		s.ended("new", "re new")
		check.Equal(s, len(s.Entries(apptest.Main)), 4, "entries")
	})
}

func TestAChangeEndsWaitingInputsWithoutASlot(t *testing.T) {
	onFakeClock(t, `agents: {defaults: {maxConcurrent: 1}}`, func(s *clockRig) {
		s.send("hog", to("hog"))
		s.send("A")
		_, err := s.App.Sessions.Change(s.Context(), api.ChangeRequest{SessionKey: apptest.Main, Action: api.Reset})
		s.Must(err)
		s.ended("A", "session_changed")
		s.send("B")
		s.expect("hog")
		s.finish("hog")
		s.finish("B")
		check.Equal(s, len(s.seen(event.End)), 3, "ends")
	})
}

func TestAReplyAtTheOutputLimitIsAnnouncedOnce(t *testing.T) {
	onFakeClock(t, "", func(s *clockRig) {
		cut := apptest.Text("half")
		cut.StopReason = llm.StopLength
		s.send("A")
		s.answer("A", cut)
		check.Equal(s, len(s.ended("A", "half").Notices), 1, "notices in the outcome")
		check.Equal(s, len(s.seen(event.Notice)), 1, "notices announced")
	})
}

func TestCompactingATinyConversationReportsNoGrowth(t *testing.T) {
	onFakeClock(t, `agents: {defaults: {compaction: {memoryFlush: {enabled: false}}}}`, func(s *clockRig) {
		s.send("A")
		s.finish("A")
		s.send("/compact")
		s.answer(s.pending()[0].fresh(), apptest.Text("a summary that is longer than what it sums up"))
		s.ended("/compact", "Compacted the conversation, which was too short for that to free any room.")
	})
}
