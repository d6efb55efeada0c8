package waits

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"chela/internal/core/event"
	"chela/internal/core/llm"
	"chela/internal/core/tool"
	"chela/internal/core/transcript"
	"chela/internal/core/work"
	"chela/internal/engine/runner"
	"chela/internal/store"
)

// Handoff is the calls that a parked run needs its client to make.
type Handoff struct {
	Text  string      // what the model said beside them
	Calls []tool.Call // under the client's names, with ids that find the run again
}

// WaitOrHandoff is Wait for a client with tools of its own: it also returns when the run needs them.
func (s *Service) WaitOrHandoff(ctx context.Context, key, inputID string) (work.Outcome, Handoff, error) {
	events := s.runner.Events.Subscribe(key)
	defer events.Close()
	ear, stop := s.runner.Listen(inputID)
	defer stop()
	for look := true; ; {
		if look {
			if handoff, err := s.handoff(ctx, key, inputID); err != nil || handoff.Calls != nil {
				return work.Outcome{}, handoff, err
			}
		}
		select {
		case heard := <-ear:
			return heard.Outcome, Handoff{}, heard.Err
		case <-ctx.Done():
			return work.Outcome{}, Handoff{}, ctx.Err()
		case <-events.Ready():
			batch, err := events.Take()
			look = err != nil || slices.ContainsFunc(batch, func(e event.Event) bool { return e.Kind == event.Parked })
		}
	}
}

func (s *Service) handoff(ctx context.Context, key, runID string) (h Handoff, err error) {
	parked, err := s.store.Parked(ctx, key)
	if err != nil || parked.RunID != runID {
		return h, ignoreNotFound(err)
	}
	wait, _ := work.ParseWait(parked.Body)
	h.Text = strings.TrimSpace(parked.Step.Text())
	for _, call := range parked.Step.Calls() {
		name, ok := wait.Client[call.Name]
		if !ok && call.ID == parked.CallID && wait.Client != nil { // the pool has put the model's spelling right
			name, ok = wait.Tool, true
		}
		if ticket := parked.StableIDs[call.ID]; ok && ticket != "" && call.Malformed == "" {
			h.Calls = append(h.Calls, tool.Call{ID: ticket, Name: name, Arguments: call.Arguments})
		}
	}
	return h, nil
}

// AwaitsClient returns the key of a run's session if the run waits for its client's results, or else "".
func (s *Service) AwaitsClient(ctx context.Context, runID string) (string, error) {
	key, err := s.store.SessionOf(ctx, runID)
	if err != nil {
		return "", err
	}
	if handoff, err := s.handoff(ctx, key, runID); handoff.Calls == nil {
		return "", err
	}
	return key, nil
}

// Return gives a parked run its client's results, by the ids in the Handoff, and lets it go on. It
// returns store.ErrNotFound if the run waits for none of them.
func (s *Service) Return(ctx context.Context, key string, results map[string][]llm.Block) error {
	if s.runner.Draining() {
		return runner.ErrDraining
	}
	parked, err := s.store.Parked(ctx, key)
	if err != nil {
		return err
	}
	wait, _ := work.ParseWait(parked.Body)
	handoff, err := s.handoff(ctx, key, parked.RunID)
	answers := map[string]json.RawMessage{}
	for id, ticket := range parked.StableIDs {
		if content, ok := results[ticket]; ok && slices.ContainsFunc(handoff.Calls, func(c tool.Call) bool { return c.ID == ticket }) {
			answers[id], _ = json.Marshal(append([]llm.Block{}, transcript.MaskBlocks(content, s.runner.Secrets)...)) // text always encodes
		}
	}
	if err != nil || wait.Client == nil || len(answers) == 0 {
		return cmp.Or(err, store.ErrNotFound)
	}
	if err := s.store.AnswerCalls(ctx, parked.Question, answers); err != nil {
		return err
	}
	return s.runner.Resume(key)
}
