package app

import (
	"cmp"
	"context"
	"strings"
	"time"

	"chela/internal/api"
	"chela/internal/core/llm"
	"chela/internal/core/work"
	"chela/internal/engine/runner"
)

// stopPatience bounds /stop's wait for a run that cannot write its end, as on a full disk.
const stopPatience = 10 * time.Second

func (s *Commands) newCommand(ctx context.Context, in work.Input, args string) (answer, error) {
	if s.runner.Draining() {
		return answer{}, runner.ErrDraining
	}
	reset := s.store.Reset
	if !in.From.Owner {
		reset = s.store.ResetUnlessArchived
	}
	if _, err := s.sessions.change(context.WithoutCancel(ctx), in.SessionKey, reset); err != nil { // a command that has begun is not tried again
		return answer{}, err
	}
	if args == "" {
		return say("Started a new conversation.")
	}
	if len(strings.Fields(args)) == 1 && in.From.Owner {
		if session, err := s.sessions.Patch(ctx, in.SessionKey, Patch{Model: &args}); err == nil {
			return say("Started a new conversation with %s.", session.Settings.Model)
		}
	}
	in.Message.Content = []llm.Block{llm.Text(args)}
	return answer{forward: &in}, nil
}

func (s *Commands) stopCommand(ctx context.Context, in work.Input, _ string) (answer, error) {
	ctx, cancel := context.WithTimeout(ctx, stopPatience)
	defer cancel()
	switch runs, err := api.StopTurns.Call(ctx, s.ops, api.StopRequest{SessionKey: in.SessionKey}); {
	case err != nil:
		return answer{}, err
	case len(runs) == 0:
		return say("Nothing was running.")
	case len(runs) == 1:
		return say("Stopped.")
	default:
		return say("Stopped, along with %d waiting.", len(runs)-1)
	}
}

func (s *Commands) compactCommand(_ context.Context, in work.Input, focus string) (answer, error) {
	in.Compact, in.Mode, in.Message.Content = true, work.Followup, []llm.Block{llm.Text(focus)}
	return answer{forward: &in}, nil
}

func (s *Commands) modelCommand(ctx context.Context, in work.Input, args string) (answer, error) {
	if strings.EqualFold(args, "list") || strings.EqualFold(args, "status") {
		args = ""
	}
	v, err := s.sessions.choose(ctx, in, args, func(to *string) Patch { return Patch{Model: to} })
	if err = cmp.Or(err, v.noModel); err != nil {
		return answer{}, err
	}
	if args != "" {
		return say("Model: %s", v.model.Ref())
	}
	return say("Model: %s\nChoose another with /model provider/model; `chela models list` shows them.", v.model.Ref())
}

func (s *Commands) thinkCommand(ctx context.Context, in work.Input, args string) (answer, error) {
	v, err := s.sessions.choose(ctx, in, args, func(to *string) Patch { return Patch{Thinking: to} })
	if err != nil {
		return answer{}, err
	}
	if args != "" {
		return say("Thinking: %s", v.thinking)
	}
	return say("Thinking: %s\nThe levels are %s.", v.thinking, strings.Join(llm.ThinkingLevels(), ", "))
}

func (s *Commands) queueCommand(ctx context.Context, in work.Input, args string) (answer, error) {
	v, err := s.sessions.choose(ctx, in, args, func(to *string) Patch { return Patch{Queue: to} })
	if err != nil {
		return answer{}, err
	}
	if args != "" {
		return say("Queue: %s", v.queue)
	}
	return say("Queue: %s\nThe modes are steer, followup, collect and interrupt.", v.queue)
}
