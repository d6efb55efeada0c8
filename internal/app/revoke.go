package app

import (
	"context"
	"errors"
	"slices"

	"chela/internal/core/work"
	"chela/internal/engine/runner"
)

// StopInputs ends every run and waiting message for which unwanted reports true, with their
// sub-agents. It is for senders who are no longer let in.
func (s *Turns) StopInputs(ctx context.Context, unwanted func(work.Input) bool) error {
	ctx, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	stopped := map[string]bool{}
	for { // again, because a sub-agent that is stopped reports to its parent
		inputs, err := s.store.UnfinishedInputs(ctx, "")
		inputs = slices.DeleteFunc(inputs, func(in work.Input) bool { return stopped[in.ID] || !unwanted(in) })
		if err != nil || len(inputs) == 0 {
			return err
		}
		for _, in := range inputs { // the waiting ones come first, so that none starts in the place of a stopped run
			stopped[in.ID] = true
			if _, err := s.stop(ctx, in.SessionKey, in.ID); err != nil && !errors.Is(err, runner.ErrElsewhere) {
				return err
			}
			if work.OneSender(in.SessionKey) {
				s.processes.EndSession(in.SessionKey)
			}
		}
	}
}
