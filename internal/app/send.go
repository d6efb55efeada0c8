package app

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"chela/internal/core/event"
	"chela/internal/core/llm"
	"chela/internal/core/work"
	"chela/internal/store"
)

// Receipt says that an input is on disk and will get its turn.
type Receipt struct {
	ID         string // the input's own, or one made for it
	SessionKey string
	At         time.Time
	Duplicate  bool // the id had been accepted before, and nothing was added
}

// Send accepts a message or carries out a chat command. Either way the input then has, or will
// have, one outcome: Wait returns it, and an End event announces it. The End of a command comes
// before Send returns, and a duplicate gets no second one.
func (a *App) Send(ctx context.Context, in work.Input) (Receipt, error) {
	in, err := a.prepare(ctx, in)
	if err != nil {
		return Receipt{}, err
	}
	receipt := Receipt{ID: in.ID, SessionKey: in.SessionKey, At: time.Now()}
	if command, args, ok := a.findCommand(in); ok {
		defer a.commands.hold(in.ID)() // until what it forwards has been accepted
		if command.startsAfresh() {
			in.History = nil
		}
		forward, err := a.runCommand(ctx, command, in, args, &receipt)
		if forward == nil {
			return receipt, err
		}
		in = *forward
	}

	if err := a.checkModel(ctx, in); err != nil {
		return Receipt{}, err
	}
	if a.terminal {
		release, err := a.runner.Hold(ctx, in.SessionKey, func() {
			a.Events.Publish(event.Event{Kind: event.Notice, RunID: in.ID, SessionKey: in.SessionKey, Time: time.Now(),
				Text: "Another chela process is using this session; waiting for its turn to end."})
		})
		if err != nil {
			return Receipt{}, err
		}
		defer release()
	}
	accepted, err := a.runner.Submit(ctx, in)
	if errors.Is(err, store.ErrIDTaken) {
		err = invalid("%w", err)
	}
	if accepted.Ahead > 0 {
		a.Waits.Queued(ctx, in)
	}
	receipt.At, receipt.Duplicate = accepted.At, accepted.Duplicate
	return receipt, err
}

// checkModel refuses a message at once, rather than storing it and failing, if it names a model that
// does not exist or if its sender is there to see that none is set up.
func (a *App) checkModel(ctx context.Context, in work.Input) error {
	if in.Options.Model == "" && !a.terminal {
		return nil
	}
	v, err := a.view(ctx, in)
	if err == nil && v.noModel != nil && (in.Options.Model != "" || a.needsModel(in)) {
		return invalid("%w", v.noModel)
	}
	return err
}

// prepare checks an input, and gives it its id, its whole session key and its time.
func (a *App) prepare(ctx context.Context, in work.Input) (work.Input, error) {
	in.ID = cmp.Or(in.ID, uuid.NewString())
	if err := work.CheckName(in.ID); err != nil {
		return in, invalid("the idempotency key cannot be used: %w", err)
	}
	key, agent, err := a.sessionKey("", in.SessionKey)
	if err != nil {
		return in, err
	}
	if in.Options.Thinking, err = llm.ParseThinking(string(in.Options.Thinking)); err != nil {
		return in, invalid("%w", err)
	}
	if in.Options.PromptMode, err = work.ParsePromptMode(string(in.Options.PromptMode)); err != nil {
		return in, invalid("%w", err)
	}
	if in.Mode != "" {
		if in.Mode, err = work.ParseQueueMode(string(in.Mode)); err != nil {
			return in, invalid("%w", err)
		}
	}
	if in.Lane != work.Chat && in.Lane != work.Background && in.Lane != work.Nested {
		return in, invalid("unknown lane %q", in.Lane)
	}

	content := a.clean(in.Message.Content)
	in.History = a.withoutCommands(in.History)
	if !in.Compact && !slices.ContainsFunc(content, func(b llm.Block) bool { return strings.TrimSpace(b.Text) != "" || b.Data != "" }) {
		return in, invalid("the message is empty")
	}
	if in.Call != nil {
		call := *in.Call
		call.Arguments, in.Call = a.Secrets.MaskJSON(call.Arguments), &call
	}
	if in.From.Local && a.ReachesOthers(ctx, in.Route) { // as with `chela agent --deliver` to a guest or a group
		in.Options.Public = true
	}
	now := time.Now().In(agent.Location())
	in.SessionKey, in.Options.System = key, a.Secrets.Mask(in.Options.System)
	preamble := strings.TrimRight(now.Format("[Mon 2006-01-02 15:04 MST] ")+a.Secrets.Mask(in.Message.Preamble), " ")
	in.Message = llm.Message{Role: llm.User, Content: content, Timestamp: now.UnixMilli(), Preamble: preamble}
	return in, nil
}

// Wait returns an input's outcome, or store.ErrNotFound for an id that was never accepted. Giving
// up the wait does nothing to the run.
func (a *App) Wait(ctx context.Context, inputID string) (work.Outcome, error) {
	return a.runner.Wait(ctx, inputID)
}

// Outcome returns an input's outcome without waiting: nil if it has none yet.
func (a *App) Outcome(ctx context.Context, inputID string) (*work.Outcome, error) {
	return a.store.Outcome(ctx, inputID)
}

// Turn sends an input and waits for its outcome. Meanwhile onEvent, on the caller's goroutine, gets
// the events of the whole session: another run may come first, or take the input in.
// If the run starts sub-agents, the outcome also covers the replies to their reports.
func (a *App) Turn(ctx context.Context, in work.Input, onEvent func(event.Event)) (outcome work.Outcome, err error) {
	key, _, err := a.sessionKey("", in.SessionKey)
	if err != nil {
		return outcome, err
	}
	events := a.Events.Subscribe(key)
	defer events.Close()
	done := make(chan struct{})
	go func() {
		defer close(done)
		if outcome, err = a.sendAndFollow(ctx, key, in); err == nil && a.terminal {
			a.pruneIfDue(ctx)
		}
	}()
	for finished := false; !finished; {
		select {
		case <-events.Ready():
		case <-done:
			finished = true
		}
		batch, _ := events.Take() // a reader that fell behind still gets the outcome
		for _, e := range batch {
			onEvent(e)
		}
	}
	return outcome, err
}

// Stop ends a session's run, its waiting inputs and its background commands. With an inputID it
// ends only that input, or the run that took it. It returns once they have ended.
func (a *App) Stop(ctx context.Context, sessionKey, inputID string) ([]string, error) {
	key, _, err := a.sessionKey("", sessionKey)
	if err != nil {
		return nil, err
	}
	if inputID != "" {
		return a.stop(ctx, key, inputID)
	}
	defer a.processes.EndSession(key)
	downloads, _ := a.store.WithdrawDownloads(context.WithoutCancel(ctx), key) // on a full disk the run must stop all the same
	runs, err := a.stop(ctx, key, "")
	return append(runs, downloads...), err
}
