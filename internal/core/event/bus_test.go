package event

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"chela/internal/testkit/check"
)

func summary(t *testing.T, s *Subscription) string {
	t.Helper()
	events, err := s.Take()
	check.Must(t, err)
	var parts []string
	for _, e := range events {
		parts = append(parts, fmt.Sprintf("%s/%s:%s", e.RunID, e.Kind, e.Text))
	}
	return strings.Join(parts, " ")
}

func TestSubscribersGetTheirSessionOnce(t *testing.T) {
	var bus Bus
	one, all := bus.Subscribe("one"), bus.Subscribe("")
	for _, key := range []string{"one", "two", ""} {
		bus.Publish(Event{Kind: Notice, SessionKey: key, Text: key})
	}
	one.Close()
	bus.Publish(Event{Kind: Notice, SessionKey: "one", Text: "late"})
	check.Equal(t, summary(t, one), "/notice:one", "one session")
	check.Equal(t, summary(t, all), "/notice:one /notice:two /notice: /notice:late", "all sessions")
	if all.Close(); len(bus.subs) != 0 {
		t.Errorf("closed subscriptions stay: %v", bus.subs)
	}
}

func TestOnlyNeighbouringPiecesOfOneRunAreJoined(t *testing.T) {
	var bus Bus
	s := bus.Subscribe("")
	for _, e := range []Event{
		{RunID: "a", Kind: Thinking, Text: "h"}, {RunID: "a", Kind: Thinking, Text: "m"},
		{RunID: "a", Kind: Text, Text: "1"}, {RunID: "a", Kind: Text, Text: "2"}, {RunID: "b", Kind: Text, Text: "3"},
		{RunID: "b", Kind: Reset}, {RunID: "b", Kind: Text, Text: "4"}, {RunID: "b", Kind: Text, Text: "5"},
	} {
		bus.Publish(e)
	}
	check.Equal(t, summary(t, s), "a/thinking:hm a/text:12 b/text:3 b/reset: b/text:45")
}

func TestSlowReaderIsCutOffAlone(t *testing.T) {
	for name, flood := range map[string]struct {
		event Event
		times int
	}{
		"by count": {Event{Kind: Usage}, maxBacklog + 2},
		"by size":  {Event{Kind: Text, Text: strings.Repeat("x", 1<<20)}, maxBacklogBytes>>20 + 1},
	} {
		var bus Bus
		slow, quick := bus.Subscribe(""), bus.Subscribe("")
		for range flood.times {
			bus.Publish(flood.event)
			if events, err := quick.Take(); len(events) != 1 || err != nil {
				t.Fatalf("%s: the quick reader got %d events and %v", name, len(events), err)
			}
		}
		if _, err := slow.Next(t.Context()); !errors.Is(err, ErrTooSlow) || slow.backlog != nil || slow.piece != nil {
			t.Errorf("%s: the slow reader got %v", name, err)
		}
	}
}

func TestConcurrentRunsKeepTheirOrder(t *testing.T) {
	var bus Bus
	var runs sync.WaitGroup
	s, want := bus.Subscribe(""), strings.Repeat("0123456789", 50)
	for run := range 4 {
		runs.Go(func() {
			for _, digit := range want {
				bus.Publish(Event{Kind: Text, SessionKey: "s", RunID: fmt.Sprint(run), Text: string(digit)})
			}
		})
	}
	ctx, cancel := context.WithCancel(t.Context())
	go func() { runs.Wait(); cancel() }()
	got := map[string]string{}
	for err := error(nil); err == nil; {
		var events []Event
		if events, err = s.Next(ctx); err != nil {
			events, _ = s.Take()
		}
		for _, e := range events {
			got[e.RunID] += e.Text
		}
	}
	for run := range 4 {
		if text := got[fmt.Sprint(run)]; text != want {
			t.Errorf("run %d: %q", run, text)
		}
	}
}
