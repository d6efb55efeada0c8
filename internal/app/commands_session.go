package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"chela/internal/core/llm"
	"chela/internal/core/work"
	"chela/internal/engine/runner"
	"chela/internal/store"
)

// stopPatience bounds /stop's wait for a run that cannot write its end, as on a full disk.
const stopPatience = 10 * time.Second

func (a *App) newCommand(ctx context.Context, in work.Input, args string) (answer, error) {
	if a.Draining() {
		return answer{}, runner.ErrDraining
	}
	reset := a.store.Reset
	if !in.From.Owner {
		reset = a.store.ResetUnlessArchived
	}
	if _, err := a.change(context.WithoutCancel(ctx), in.SessionKey, reset); err != nil { // a command that has begun is not tried again
		return answer{}, err
	}
	if args == "" {
		return say("Started a new conversation.")
	}
	if len(strings.Fields(args)) == 1 && in.From.Owner {
		if session, err := a.Patch(ctx, in.SessionKey, Patch{Model: &args}); err == nil {
			return say("Started a new conversation with %s.", session.Settings.Model)
		}
	}
	in.Message.Content = []llm.Block{llm.Text(args)}
	return answer{forward: &in}, nil
}

func (a *App) stopCommand(ctx context.Context, in work.Input, _ string) (answer, error) {
	ctx, cancel := context.WithTimeout(ctx, stopPatience)
	defer cancel()
	switch runs, err := a.Stop(ctx, in.SessionKey, ""); {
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

func (a *App) compactCommand(_ context.Context, in work.Input, focus string) (answer, error) {
	in.Compact, in.Mode, in.Message.Content = true, work.Followup, []llm.Block{llm.Text(focus)}
	return answer{forward: &in}, nil
}

// choose sets one of a session's settings to value, if there is one, and then looks at the session.
func (a *App) choose(ctx context.Context, in work.Input, value string, patch func(*string) Patch) (view, error) {
	if value != "" {
		if strings.EqualFold(value, "default") || strings.EqualFold(value, "reset") {
			value = ""
		}
		if _, err := a.Patch(ctx, in.SessionKey, patch(&value)); err != nil {
			return view{}, err
		}
	}
	return a.view(ctx, in)
}

func (a *App) modelCommand(ctx context.Context, in work.Input, args string) (answer, error) {
	if strings.EqualFold(args, "list") || strings.EqualFold(args, "status") {
		args = ""
	}
	v, err := a.choose(ctx, in, args, func(to *string) Patch { return Patch{Model: to} })
	if err = cmp.Or(err, v.noModel); err != nil {
		return answer{}, err
	}
	if args != "" {
		return say("Model: %s", v.model.Ref())
	}
	return say("Model: %s\nChoose another with /model provider/model; `chela models list` shows them.", v.model.Ref())
}

func (a *App) thinkCommand(ctx context.Context, in work.Input, args string) (answer, error) {
	v, err := a.choose(ctx, in, args, func(to *string) Patch { return Patch{Thinking: to} })
	if err != nil {
		return answer{}, err
	}
	if args != "" {
		return say("Thinking: %s", v.thinking)
	}
	return say("Thinking: %s\nThe levels are %s.", v.thinking, strings.Join(llm.ThinkingLevels(), ", "))
}

func (a *App) queueCommand(ctx context.Context, in work.Input, args string) (answer, error) {
	v, err := a.choose(ctx, in, args, func(to *string) Patch { return Patch{Queue: to} })
	if err != nil {
		return answer{}, err
	}
	if args != "" {
		return say("Queue: %s", v.queue)
	}
	return say("Queue: %s\nThe modes are steer, followup, collect and interrupt.", v.queue)
}

func (a *App) statusCommand(ctx context.Context, in work.Input, _ string) (answer, error) {
	v, err := a.view(ctx, in)
	if err != nil {
		return answer{}, err
	}
	load, err := a.store.Workload(ctx, in.SessionKey)
	if err != nil {
		return answer{}, err
	}
	model := fmt.Sprintf("Model: none (%v)", v.noModel)
	if v.noModel == nil {
		model = fmt.Sprintf("Model: %s\nContext: %d of %d tokens (%d%%; the window is from the %s)", v.model.Ref(),
			v.ContextTokens, v.model.ContextWindow, 100*v.ContextTokens/max(v.model.ContextWindow, 1), v.model.WindowSource)
	}
	state := "idle"
	switch {
	case v.Archived():
		state = "archived"
	case load.Parked > 0:
		state = "waiting for an answer"
	case load.Active > 0:
		state = "working"
	}
	return say("Session: %s (%s)\n%s\nCompactions: %d\nThinking: %s\nQueue: %s, %d waiting",
		in.SessionKey, state, model, v.Compactions, v.thinking, v.queue, load.Waiting)
}

func (a *App) usageCommand(ctx context.Context, in work.Input, _ string) (answer, error) {
	session, err := a.store.Session(ctx, in.SessionKey)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return answer{}, err
	}
	today, err := a.store.DailyUsage(ctx, store.Day(a.now()))
	if err != nil {
		return answer{}, err
	}
	return say("This conversation: %d tokens in, %d out%s\nToday, in all sessions: %d tokens, %d of them read from the cache%s",
		session.InputTokens, session.OutputTokens, price(session.Cost), today.Tokens, today.CacheRead, price(today.Cost))
}

func price(usd float64) string {
	if usd == 0 {
		return ""
	}
	return fmt.Sprintf(", $%.4f", usd)
}
