package runner_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"chela/internal/core/event"
	"chela/internal/core/work"
	"chela/internal/store"
	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
)

func TestSteeringJoinsTheRunOnceAndSkipsItsPendingCalls(t *testing.T) {
	onFakeClock(t, "", func(s *clockRig) {
		s.send("A")
		s.send("B")
		if queued := s.seen(event.Queued); len(queued) != 1 || queued[0].RunID != "B" || queued[0].Count != 1 {
			s.Errorf("queued events: %+v", queued)
		}
		s.answer("A", apptest.Call("write", `{"path":"a.txt","content":"x"}`))
		s.finish("B")
		s.expect()
		s.ended("A", "re B")
		check.Equal(s, s.ended("B", "re B").RunID, "A", "B's run")
		check.Equal(s, s.Read("a.txt"), "", "the skipped write")
		check.Equal(s, len(s.seen(event.End)), 2, "ends")
	})
}

func TestSteeringThatComesTooLateIsTheNextTurn(t *testing.T) {
	onFakeClock(t, "", func(s *clockRig) {
		s.send("A")
		s.send("B")
		s.finish("A")
		s.finish("B")
		s.ended("A", "re A")
		s.ended("B", "re B")
	})
}

func TestGuestNeitherSteersNorInterruptsTheOwner(t *testing.T) {
	onFakeClock(t, "", func(s *clockRig) {
		s.send("A")
		s.send("G", guest)
		s.send("H", guest, mode(work.Interrupt))
		s.send("B") // and nothing overtakes the guest
		s.answer("A", apptest.Call("write", `{"path":"a.txt","content":"x"}`))
		s.answer("", apptest.Text("written"))
		for _, spec := range s.finish("G").Tools {
			check.Equal(s, spec.Name, "web_fetch", "the guest's only tool")
		}
		s.finish("H")
		s.finish("B")
		s.ended("A", "written")
		check.Equal(s, s.Read("a.txt"), "x", "the file")
	})
}

func TestFollowupsGetATurnEachInOrder(t *testing.T) {
	onFakeClock(t, `messages: {queue: {mode: "followup", debounceMs: 500}}`, func(s *clockRig) {
		for _, text := range []string{"A", "B", "C"} {
			s.send(text)
		}
		for _, text := range []string{"A", "B", "C"} {
			s.expect(text)
			s.finish(text)
			s.ended(text, "re "+text)
		}
	})
}

func TestCollectedInputsShareATurnAfterTheQuietTime(t *testing.T) {
	onFakeClock(t, `messages: {queue: {mode: "collect", debounceMs: 500}}`, func(s *clockRig) {
		s.send("A")
		s.expect("A") // an idle session does not wait
		s.send("B")
		s.finish("A")
		time.Sleep(400 * time.Millisecond)
		s.send("C")
		time.Sleep(499 * time.Millisecond)
		s.expect()
		time.Sleep(time.Millisecond)
		s.finish("B+C")
		s.ended("C", "re B+C")
	})
}

func TestChatterCannotPutATurnOffForEver(t *testing.T) {
	onFakeClock(t, `messages: {queue: {byChannel: {cli: "collect"}, debounceMsByChannel: {cli: 100}}}`, func(s *clockRig) {
		s.send("A")
		s.send("0")
		s.finish("A")
		began := time.Now()
		for i := 1; len(s.pending()) == 0 && i < 50; i++ {
			time.Sleep(90 * time.Millisecond)
			s.send(fmt.Sprint(i))
		}
		if waited := time.Since(began); waited < time.Second || waited > 1100*time.Millisecond {
			s.Errorf("the turn began after %s, want ten quiet times", waited)
		}
	})
}

func TestInterruptStopsTheRunAndStartsAtOnce(t *testing.T) {
	onFakeClock(t, `messages: {queue: {mode: "interrupt", debounceMs: 500}}`, func(s *clockRig) {
		s.send("A")
		s.send("B")
		check.Equal(s, s.ended("A", "stopped").Status, work.Aborted, "status")
		s.send("B") // a repeat interrupts nothing
		s.finish("A+B")
		s.ended("B", "re A+B")
	})
}

func TestCapDropsAsConfigured(t *testing.T) {
	for _, drop := range []string{"summarize", "old"} {
		t.Run(drop, func(t *testing.T) {
			onFakeClock(t, `messages: {queue: {mode: "followup", cap: 1, drop: "`+drop+`"}}`, func(s *clockRig) {
				for _, text := range []string{"A", "lost one", "lost two", "D"} {
					s.send(text)
				}
				s.ended("lost one", "dropped")
				s.ended("lost two", "dropped")
				check.Equal(s, len(s.seen(event.End)), 2, "ends")
				s.finish("A")
				messages := s.pending()[0].Messages
				told := strings.Contains(messages[len(messages)-1].Text(), "- lost one\n- lost two")
				check.Equal(s, told, drop == "summarize", "the model hears of them")
			})
		})
	}
}

func TestFullQueueRefusesAndKeepsWhatItHas(t *testing.T) {
	for name, queue := range map[string]string{"cap": `cap: 1, drop: "new"`, "maxWaiting": `maxWaiting: 1`} {
		t.Run(name, func(t *testing.T) {
			onFakeClock(t, `messages: {queue: {mode: "followup", `+queue+`}}`, func(s *clockRig) {
				s.send("A")
				s.send("B")
				_, err := s.App.Turns.Send(s.Context(), input("C"))
				check.ErrorIs(s, err, store.ErrQueueFull)
				s.finish("A")
				s.send("C") // its id was not used up
				s.finish("B")
				s.finish("C")
			})
		})
	}
}

func TestSessionsTakeTurnsAtASlot(t *testing.T) {
	onFakeClock(t, `agents: {defaults: {maxConcurrent: 1}}, messages: {queue: {mode: "followup"}}`, func(s *clockRig) {
		for _, text := range []string{"a1", "a2", "a3", "b1", "b2", "c1"} {
			s.send(text, to(text[:1]))
		}
		for _, text := range []string{"a1", "b1", "c1", "a2", "b2", "a3"} {
			s.expect(text)
			s.finish(text)
		}
	})
}

func TestLanesDoNotWaitForEachOther(t *testing.T) {
	onFakeClock(t, `agents: {defaults: {maxConcurrent: 1, subagents: {maxConcurrent: 1}}}`, func(s *clockRig) {
		s.send("job", to("job"), lane(work.Background))
		s.send("job2", to("job2"), lane(work.Background))
		s.send("chat")
		s.send("nested", to("nested"), lane(work.Nested))
		s.expect("chat", "job", "nested")
		s.finish("job")
		s.expect("chat", "job2", "nested")
	})
}

func TestRunKeepsItsConfigWhileNewRunsGetTheNewOne(t *testing.T) {
	onFakeClock(t, `agents: {defaults: {maxConcurrent: 1}}`, func(s *clockRig) {
		s.send("A")
		s.send("B", to("b"))
		s.expect("A")
		s.App.Reconfigure(s.Config(`agents: {defaults: {maxConcurrent: 2, model: {primary: "fake/b"}}}, tools: {deny: ["write"]}`))
		check.Equal(s, s.finish("B").Model.ID, "b", "the new run's model")
		s.answer("A", apptest.Call("write", `{"path":"a.txt","content":"x"}`))
		check.Equal(s, s.finish("").Model.ID, "a", "the old run's model")
		check.Equal(s, s.Read("a.txt"), "x", "the old run's write")
	})
}

func TestManyFirstMessagesMakeOneSession(t *testing.T) {
	t.Parallel()
	r := apptest.New(t, apptest.Setup{})
	var senders sync.WaitGroup
	for i := range 24 {
		senders.Go(func() {
			if _, err := r.App.Turns.Send(t.Context(), input(fmt.Sprint("m", i/2))); err != nil { // each is sent twice
				t.Error(err)
			}
		})
	}
	senders.Wait()
	ids, said := map[string]bool{}, map[string]int{}
	for i := range 12 {
		ids[r.Wait(fmt.Sprint("m", i)).SessionID] = true
	}
	for _, e := range r.Entries(apptest.Main) {
		said[e.Message.Text()]++
	}
	check.Equal(t, len(ids), 1, "transcripts")
	for i := range 12 {
		check.Equal(t, said[fmt.Sprint("m", i)], 1, "copies of a message")
	}
}
