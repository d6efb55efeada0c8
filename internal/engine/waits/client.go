package waits

import (
	"context"
	"errors"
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

// Handoff holds the tool calls that a parked run needs its client to make.
type Handoff struct {
	Text  string      // the text that the model wrote along with the calls
	Calls []tool.Call // with the client's names for its tools, and ids by which the run can be found again
}

// WaitOrHandoff waits for an input's outcome, or until its run needs the client to run some of the client's own tools.
func (s *Service) WaitOrHandoff(ctx context.Context, key, inputID string) (work.Outcome, Handoff, error) {
	events := s.runner.Events.Subscribe(key)
	defer events.Close()
	done, stop := s.runner.Listen(inputID)
	defer stop()
	for look := true; ; {
		if look {
			if handoff, err := s.handoff(ctx, key, inputID); err != nil || handoff.Calls != nil {
				return work.Outcome{}, handoff, err
			}
		}
		select {
		case result := <-done:
			return result.Outcome, Handoff{}, result.Err
		case <-ctx.Done():
			return work.Outcome{}, Handoff{}, ctx.Err()
		case <-events.Ready():
			batch, err := events.Take()
			look = err != nil || slices.ContainsFunc(batch, func(e event.Event) bool { return e.Kind == event.Parked })
		}
	}
}

// handoff returns the calls that a run waits for its client to make. There are none if it does not wait for that.
func (s *Service) handoff(ctx context.Context, key, runID string) (Handoff, error) {
	parked, err := s.store.Parked(ctx, key)
	if err == nil && parked.Wait.RunID == runID {
		return handoffOf(parked), nil
	} else if errors.Is(err, store.ErrNotFound) {
		err = nil
	}
	return Handoff{}, err
}

func handoffOf(parked store.Parked) Handoff {
	h, w := Handoff{Text: strings.TrimSpace(parked.Step.Text())}, parked.Wait
	for _, call := range parked.Step.Calls() {
		name, ok := w.ClientTools[call.Name]
		if !ok && call.ID == w.CallID && w.Kind == tool.ForClient { // the model misspelled the name, and the tool pool corrected it
			name, ok = w.ClientTool, true
		}
		if id := parked.StableIDs[call.ID]; ok && id != "" && call.Malformed == "" {
			h.Calls = append(h.Calls, tool.Call{ID: id, Name: name, Arguments: call.Arguments})
		}
	}
	return h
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
	calls, answers := handoffOf(parked).Calls, map[string]tool.Answer{}
	for id, stableID := range parked.StableIDs {
		if content, ok := results[stableID]; ok && slices.ContainsFunc(calls, func(c tool.Call) bool { return c.ID == stableID }) {
			answers[id] = tool.Answer{Content: append([]llm.Block{}, transcript.MaskBlocks(content, s.runner.Secrets)...)}
		}
	}
	if len(answers) == 0 {
		return store.ErrNotFound
	}
	return s.resolve(ctx, parked.Wait, answers)
}
