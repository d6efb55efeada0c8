package tui

import (
	"context"
	"math/rand/v2"
	"strings"
	"testing"

	"chela/internal/core/event"
	"chela/internal/core/llm"
	"chela/internal/core/tool"
	"chela/internal/core/work"
	"chela/internal/testkit/check"
)

// Two turns hear one session, each on a goroutine of its own, so either may be ahead.
func TestOverlappingTurnsShowEachRunOnceAndInOrder(t *testing.T) {
	run := func(id string) []event.Event {
		return []event.Event{
			{Kind: event.Start, RunID: id}, {Kind: event.Text, RunID: id, Text: "reply "}, {Kind: event.Text, RunID: id, Text: id},
			{Kind: event.End, RunID: id, InputID: id, Outcome: &work.Outcome{RunID: id, Status: work.OK, Reply: "reply " + id}},
		}
	}
	for seed := range uint64(300) {
		m := newModel(context.Background(), Options{})
		m.refreshing = true // so that it asks no service
		var queues [2][]turnEvent
		for i, events := range [][]event.Event{run("a"), append(run("a")[1:], run("b")...)} {
			last := events[len(events)-1]
			turn := &turn{id: last.RunID, text: "say " + last.RunID}
			m.turns, m.runOwners[turn.id] = append(m.turns, turn), turn
			for _, e := range events {
				queues[i] = append(queues[i], turnEvent{Event: e, source: turn})
			}
			queues[i] = append(queues[i], turnEvent{Event: last, source: turn, turnEnded: true})
		}
		random := rand.New(rand.NewPCG(seed, 0))
		for i := 0; len(queues[0])+len(queues[1]) > 0; i = random.IntN(2) {
			if len(queues[i]) > 0 {
				m.receive(queues[i][0])
				queues[i] = queues[i][1:]
			}
		}
		if got := bare(m.out.queue); got != "❯ say a\n\nreply a\n\n❯ say b\n\nreply b" || len(m.turns) > 0 {
			t.Fatalf("seed %d left %d turns and showed:\n%s", seed, len(m.turns), got)
		}
	}
}

func TestCards(t *testing.T) {
	const ten = "1\n2\n3\n4\n5\n6\n7\n8\n9\n10"
	for _, test := range []struct {
		name, arguments, output string
		failed                  bool
		want                    string
	}{
		{"exec", `{"command":"seq\u001b[2J\n10"}`, ten + "\n[exit code 0]", false, "✓ exec seq[2J 10│1│2│3│4│… 6 more lines"},
		{"exec", `{"command":"x"}`, ten + "\n[exit code 3]", true, "✗ exec x│1│2│3│4│… 6 more lines│[exit code 3]"},
		{"read", `{"path":"a"}`, ten, false, "✓ read a│10 lines"},
		{"edit", `{"path":"a","edits":[{"oldText":"x","newText":"y"}]}`, "No match", true, "✗ edit a│No match"},
		{"other", `{}`, "\x1b]52;c;eA==\a", false, "✓ other │]52;c;eA=="},
	} {
		k := newCard(tool.Call{Name: test.name, Arguments: []byte(test.arguments)})
		k.result = tool.Result{Content: []llm.Block{llm.Text(test.output)}, IsError: test.failed}
		lines, _ := canvas{width: 40}.card(k, false)
		check.Equal(t, strings.ReplaceAll(bare(lines), "\n  │ ", "│"), test.want)
	}
}

func TestACardShowsEveryChangeThatTheToolReports(t *testing.T) {
	k := newCard(tool.Call{Name: "apply_patch", Arguments: []byte(`{}`)})
	k.result.Details = []byte(`{"diffs":[{"path":"a","hunks":"@@ -1 +1 @@\n-x\n+y\n@@ -9 +9 @@\n z\n-x\n"},{"path":".env","leftOut":"it may hold keys"}]}`)
	lines, _ := canvas{width: 40}.card(k, false)
	check.Equal(t, strings.ReplaceAll(bare(lines), "\n  │ ", "│"), "✓ apply_patch │a│- x│+ y│⋮│  z│- x│.env│Not all is shown: it may hold keys")
}
