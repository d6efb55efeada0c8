package app

import (
	"context"
	"errors"
	"slices"

	"chela/internal/core/work"
	"chela/internal/engine/runner"
	"chela/internal/store"
)

// StopInputs ends every run and waiting message for which unwanted returns true, along with their sub-agents. It is
// used when a sender loses access.
func (s *Turns) StopInputs(ctx context.Context, unwanted func(work.Input) bool) error {
	ctx, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	if _, err := s.background.stop(ctx, "was ended when its sender lost access", func(c store.BackgroundCommand) bool { return unwanted(c.Input) }); err != nil {
		return err
	}
	stopped := map[string]bool{}
	for { // This repeats because a stopped sub-agent sends its parent a report, which is a new input.
		inputs, err := s.store.UnfinishedInputs(ctx, "")
		inputs = slices.DeleteFunc(inputs, func(in work.Input) bool { return stopped[in.ID] || !unwanted(in) })
		if err != nil || len(inputs) == 0 {
			return err
		}
		for _, in := range inputs { // Waiting inputs come first, so that none starts when a run is stopped.
			stopped[in.ID] = true
			if _, err := s.stop(ctx, in.SessionKey, in.ID); err != nil && !errors.Is(err, runner.ErrOtherProcess) {
				return err
			}
			if work.IsDirectChat(in.SessionKey) {
				s.background.endSession(ctx, in.SessionKey)
			}
		}
	}
}
