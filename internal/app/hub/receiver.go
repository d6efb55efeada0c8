package hub

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"chela/internal/api"
	"chela/internal/base/clock"
	"chela/internal/base/texts"
	"chela/internal/chat/access"
	"chela/internal/chat/channel"
	"chela/internal/config"
	"chela/internal/core/work"
	"chela/internal/engine/runner"
)

const (
	firstBackoff = 500 * time.Millisecond
	maxBackoff   = 12 * time.Second
	// A refused token is unlikely to work a moment later, and platforms block clients that keep trying.
	refusedBackoff = 10 * time.Minute
	// A connection that has lasted this long was a good one, so the next failure starts the backoff afresh.
	stableAfter = time.Minute
)

var errSilent = fmt.Errorf("nothing came from the platform for %s, so the connection was made anew", channel.MaxSilence)

// receiver keeps one account connected until it is stopped, and is that account's channel.Inbox.
type receiver struct {
	hub         *Hub
	channel, id string
	name        string
	cancel      context.CancelFunc
	done        chan struct{}
	downloads   *downloader
	// round is held, like a mutex, for each connection with the wait that follows it, and for each pause.
	round chan struct{}

	mu       sync.Mutex
	state    api.ChannelState
	deadline *time.Timer
	endRound context.CancelFunc
	pauses   int
}

func (h *Hub) startReceiver(ctx context.Context, settings config.ChannelAccount, adapter channel.Adapter) *receiver {
	ctx, cancel := context.WithCancel(ctx)
	r := &receiver{hub: h, channel: settings.Channel, id: settings.ID, name: settings.Name(), cancel: cancel, done: make(chan struct{})}
	r.round, r.endRound = make(chan struct{}, 1), func() {}
	r.downloads = newDownloader(ctx, r, adapter)
	go func() {
		defer close(r.done)
		defer r.downloads.workers.Wait()
		r.run(ctx, adapter)
	}()
	return r
}

func (r *receiver) stop() {
	r.cancel()
	<-r.done
}

func (r *receiver) run(ctx context.Context, adapter channel.Adapter) {
	for failures := 0; ctx.Err() == nil; failures++ {
		round, end := r.beginRound(ctx)
		began := time.Now()
		err := r.connect(round, adapter)
		if errors.Is(err, runner.ErrDraining) {
			end()
			return // the platform delivers the rest again after the restart
		}
		if time.Since(began) > stableAfter {
			failures = 0
		}
		if round.Err() != nil || !r.backOff(round, err, failures) {
			failures = -1 // it was paused, for a link that is likely to cure the failure
		}
		end()
	}
}

// backOff waits after a connection has ended, and reports false if ctx ends first.
func (r *receiver) backOff(ctx context.Context, err error, failures int) bool {
	wait := min(firstBackoff<<min(failures, 10), maxBackoff)
	wait = max(wait+rand.N(wait/4), channel.RetryAfter(err))
	if channel.IsPermanent(err) {
		wait = refusedBackoff
	}
	if err != nil {
		r.recordFailure(err, wait)
	}
	return clock.Sleep(ctx, wait)
}

// connect receives until that fails, or until the platform has been silent for too long: a half-open
// socket gives no error of its own.
func (r *receiver) connect(ctx context.Context, adapter channel.Adapter) (err error) {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	deadline := time.AfterFunc(channel.MaxSilence, func() { cancel(errSilent) })
	r.update(func() { r.deadline = deadline })
	defer func() {
		deadline.Stop()
		r.update(func() { r.state.Connected = false })
		if fault := recover(); fault != nil { // one strange message must not end the gateway
			err = fmt.Errorf("chela has a bug, and this channel met it: %v", fault)
		} else if errors.Is(context.Cause(ctx), errSilent) {
			err = errSilent
		}
	}()
	return adapter.Receive(ctx, r)
}

func (r *receiver) recordFailure(err error, wait time.Duration) {
	text := texts.Line(r.hub.app.Secrets.Mask(err.Error()), 400)
	r.update(func() {
		if text != r.state.LastError || r.state.LastReceiveAt.After(r.state.LastErrorAt) { // an outage is logged once
			r.hub.log.Warn("a channel is not receiving", "channel", r.name, "error", text, "retryIn", wait.Round(time.Second).String())
		}
		r.state.LastError, r.state.LastErrorAt = text, time.Now()
		if r.state.NeedsLink = errors.Is(err, channel.ErrNotLinked); !r.state.NeedsLink {
			r.state.Reconnects++
		}
	})
}

func (r *receiver) update(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

func (r *receiver) report() (state api.ChannelState) {
	r.update(func() { state = r.state })
	if state.LastError == channel.ErrNotLinked.Error() { // NeedsLink says that; any other text says why, such as a ban
		state.LastError, state.LastErrorAt = "", time.Time{}
	}
	return state
}

// Alive implements channel.Inbox.
func (r *receiver) Alive() {
	var was bool
	r.update(func() {
		was = r.state.Connected
		r.state.Connected, r.state.NeedsLink, r.state.LastReceiveAt = true, false, time.Now()
		r.deadline.Reset(channel.MaxSilence)
	})
	if !was {
		r.hub.log.Info("channel connected", "channel", r.name)
		r.downloads.resume()
	}
}

// Accept implements channel.Inbox.
func (r *receiver) Accept(ctx context.Context, m channel.Message) error {
	r.Alive()
	defer r.Alive()
	r.update(func() { r.state.LastMessageAt = time.Now() })
	t, err := r.evaluate(ctx, m)
	if err != nil {
		return err
	}
	return t.handle(ctx)
}

// Admits implements channel.Screener.
func (r *receiver) Admits(ctx context.Context, m channel.Message) (bool, error) {
	t, err := r.evaluate(ctx, m)
	return t.decision.Verdict == access.Answer, err
}

// ChatMoved implements channel.Inbox.
func (r *receiver) ChatMoved(ctx context.Context, oldID, newID string) error {
	r.Log("a chat has a new id, and keeps its settings and its session", "old", oldID, "new", newID)
	return r.hub.db.MoveChat(ctx, r.channel, oldID, newID)
}

// Commands implements channel.Inbox.
func (r *receiver) Commands() (commands []channel.Command) {
	if settings, ok := r.hub.app.Config().ChannelAccount(r.channel, r.id); ok && settings.Commands.Native == "false" {
		return nil
	}
	for _, c := range r.hub.app.Commands.List(work.Input{}) {
		if c.Source == api.BuiltIn { // strangers see the menu too, so it leaves out the names of the owner's skills
			commands = append(commands, channel.Command{Name: c.Name, Description: c.Summary, TakesArgs: c.Args != ""})
		}
	}
	return commands
}

// Log implements channel.Inbox.
func (r *receiver) Log(message string, args ...any) {
	r.hub.log.Info(message, append(args, "channel", r.name)...)
}
