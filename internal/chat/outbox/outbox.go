// Package outbox sends what the store says that chats are owed: in order for each chat, part by
// part, through outages and restarts. It also shows that a reply is on its way.
package outbox

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"chela/internal/base/secret"
	"chela/internal/chat/channel"
	"chela/internal/config"
	"chela/internal/core/work"
	"chela/internal/store"
)

const (
	// poll finds what other processes have put in the outbox.
	poll       = 2 * time.Second
	storeRetry = time.Second
	maxSending = 16 // requests at once, across chats
	// sweepEvery is also how old a copy of a file must be to count as left over, and not as about to be queued.
	sweepEvery = 30 * time.Minute
)

// Outlet is an account that can be sent through.
type Outlet struct {
	channel.Sender
	Account config.ChannelAccount
}

// Options are what an Outbox is made of.
type Options struct {
	Store   Store
	Config  func() *config.Config
	Secrets *secret.Set
	Client  *http.Client
	Log     *slog.Logger
	// Outlet returns the account of a route, or why there is none at present.
	Outlet func(work.Route) (Outlet, error)
	// ReplyFiles copies the files that a reply's MEDIA lines name, or returns nil if there are none.
	ReplyFiles func(context.Context, work.Outgoing) *work.Attached
	// Admits reports whether the sender of an input is still let in.
	Admits func(context.Context, work.Input) (bool, error)
	// OnChange is called after progress on a delivery, or its failure, has been committed.
	OnChange func()
}

// Outbox has one worker for each chat that is owed something or has a run in progress.
type Outbox struct {
	Options
	sending chan struct{}
	workers sync.WaitGroup

	mu    sync.Mutex
	life  context.Context // set while Run runs
	chats map[work.Route]*chat
	runs  map[string]*liveRun
}

// chat is the state of one worker. Previews and deliveries both pass through it, so a late edit can
// never overwrite a reply.
type chat struct {
	route work.Route
	wake  chan struct{}
	runs  []*liveRun // guarded by Outbox.mu
}

// New makes an outbox that sends nothing before Run.
func New(opts Options) *Outbox {
	return &Outbox{Options: opts, sending: make(chan struct{}, maxSending), chats: map[work.Route]*chat{}, runs: map[string]*liveRun{}}
}

// Run sends until ctx ends. Only one process sends at a time, so it first waits for its turn.
func (o *Outbox) Run(ctx context.Context) {
	ticker := time.NewTicker(poll)
	defer ticker.Stop()
	var sweptAt time.Time
	for locked := false; ctx.Err() == nil; {
		if !locked {
			locked, _ = o.Store.TryLockOutbox(ctx) // a failure is tried again like a refusal
		}
		if locked {
			o.look(ctx)
		}
		if locked && time.Since(sweptAt) > sweepEvery {
			sweptAt = time.Now()
			if err := o.Store.SweepAttachments(ctx, sweptAt.Add(-sweepEvery)); err != nil {
				o.Log.Warn("copies of files that are no longer needed could not be removed", "error", err)
			}
		}
		select {
		case <-o.Store.OutboxChanged():
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
	o.mu.Lock()
	o.life = nil
	o.mu.Unlock()
	o.workers.Wait()
}

func (o *Outbox) look(ctx context.Context) {
	routes, err := o.Store.OutboxChats(ctx)
	if err != nil {
		o.Log.Error("the outbox cannot be read", "error", err)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.life = ctx
	for _, route := range routes {
		o.rouse(route)
	}
}

// rouse has a chat's worker look again, and starts it if need be. It needs o.mu, and returns nil
// while nothing may be sent.
func (o *Outbox) rouse(route work.Route) *chat {
	c, ctx := o.chats[route], o.life
	if ctx == nil {
		return nil
	} else if c == nil {
		c = &chat{route: route, wake: make(chan struct{}, 1)}
		o.chats[route] = c
		o.workers.Go(func() { o.serve(ctx, c) })
	}
	select {
	case c.wake <- struct{}{}:
	default:
	}
	return c
}

func (o *Outbox) serve(ctx context.Context, c *chat) {
	for ctx.Err() == nil {
		select {
		case <-c.wake:
		default:
		}
		pause, err := o.step(ctx, c)
		if err != nil && ctx.Err() == nil && !errors.Is(err, store.ErrNotFound) { // the latter if its session was just deleted
			o.Log.Error("the outbox cannot go on", "channel", c.route.Channel, "error", err)
			pause = storeRetry
		}
		if pause < 0 && o.retire(c) {
			return
		}
		select {
		case <-time.After(pause):
		case <-c.wake:
		case <-ctx.Done():
		}
	}
}

func (o *Outbox) retire(c *chat) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(c.wake) > 0 || len(c.runs) > 0 {
		return false
	}
	delete(o.chats, c.route)
	return true
}

// Flush waits until ctx ends for what can be sent right now, as a shutdown does.
func (o *Outbox) Flush(ctx context.Context) {
	for ctx.Err() == nil {
		routes, _ := o.Store.OutboxChats(ctx) // what cannot be read cannot be sent either
		busy := false
		for _, route := range routes {
			d, err := o.Store.NextDelivery(ctx, route)
			busy = busy || err == nil && d.Attempts == 0
		}
		if !busy {
			return
		}
		time.Sleep(20 * time.Millisecond)
	}
}
