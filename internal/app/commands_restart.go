package app

import (
	"context"
	"errors"
	"fmt"

	"chela/internal/config"
	"chela/internal/core/work"
)

// restartCommand answers /restart. The restart begins only once the reply has been stored.
func (s *Commands) restartCommand(context.Context, work.Input, string) (commandResult, error) {
	cfg := s.Config()
	switch {
	case !cfg.Commands.Restart:
		return commandResult{}, errors.New("/restart is switched off by commands.restart; run `chela gateway restart` in a terminal")
	case s.restart == nil:
		return commandResult{}, errors.New("no gateway is running, so there is nothing to restart")
	}
	if _, err := config.Load(cfg.ProcessEnv, cfg.Registry); err != nil {
		return commandResult{}, fmt.Errorf("not restarted, because the config would not load: %w", err)
	}
	return commandResult{reply: "Restarting the gateway.", then: s.restart}, nil
}
