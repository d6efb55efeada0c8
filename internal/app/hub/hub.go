// Package hub keeps the configured chat accounts connected, turns what they receive into inputs, and
// gives the outbox its way out.
package hub

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"reflect"
	"sync"
	"time"

	"chela/internal/api"
	"chela/internal/app"
	"chela/internal/base/proxy"
	"chela/internal/chat/access"
	"chela/internal/chat/channel"
	"chela/internal/chat/outbox"
	"chela/internal/config"
	"chela/internal/core/event"
	"chela/internal/core/work"
	"chela/internal/tools/approval"
)

// lastWords is how long a shutdown waits for the replies that are ready to go out.
const lastWords = 3 * time.Second

// Hub is the chat platforms of one App.
type Hub struct {
	app       app.Services
	db        Store
	log       *slog.Logger
	factories map[string]channel.Factory
	client    *http.Client // for the speech services
	outbox    *outbox.Outbox

	// Outlets are the ways out that are no chat platform, by their routes' channel. Set them before Run.
	Outlets map[string]channel.Sender

	mu       sync.Mutex          // Run's goroutine, which alone changes accounts, reads it without
	accounts map[string]*account // by name
}

// account is an adapter, made for one connection's worth of settings.
type account struct {
	connection
	client  *http.Client
	adapter channel.Adapter
	broken  error // why there is no adapter

	receiver *receiver
}

// connection is the settings whose change needs a new adapter. All others are read for each message.
type connection struct {
	credentials map[string]string
	options     any
	apiRoot     string
	chunkLimit  int
	proxy       proxy.Settings
	menu        bool
}

// New makes a hub that has contacted nobody. factories has one entry for each platform.
func New(a app.Services, db Store, factories map[string]channel.Factory, log *slog.Logger) *Hub {
	h := &Hub{app: a, db: db, log: log, factories: factories, accounts: map[string]*account{}}
	h.client = newClient(func() proxy.Settings { return proxy.FromEnv(a.Config().Env.Get) })
	h.outbox = outbox.New(outbox.Options{
		Store: db, Config: a.Config, Secrets: a.Secrets, Client: h.client, Log: log, Outlet: h.outlet,
		ReplyFiles: a.Chats.ReplyFiles, Admits: h.admits, OnChange: a.Chats.DeliveryChanged,
	})
	return h
}

func newClient(settings func() proxy.Settings) *http.Client {
	return &http.Client{Transport: proxy.NewTransport(&http.Transport{TLSHandshakeTimeout: 30 * time.Second, IdleConnTimeout: time.Minute}, settings)}
}

func (h *Hub) admits(ctx context.Context, in work.Input) (bool, error) {
	return access.Admits(ctx, h.app.Config(), h.db, in)
}

// stopRevoked ends the work of senders whom the config in force no longer lets in. The outbox checks
// for itself, before each part that it sends.
func (h *Hub) stopRevoked(ctx context.Context) {
	err := h.app.Turns.StopInputs(ctx, func(in work.Input) bool {
		admitted, err := h.admits(ctx, in)
		return err == nil && !admitted
	})
	if err != nil && ctx.Err() == nil {
		h.log.Warn("the work of a sender who is no longer let in could not be stopped", "error", err)
	}
}

// Run receives and sends until ctx ends.
func (h *Hub) Run(ctx context.Context) {
	h.app.Chats.ReportChannelsWith(h.states)
	events := h.app.Events.Subscribe("")
	changed := h.app.Reconfigured()
	h.reconcile(ctx)
	defer h.sendInBackground(ctx)()
	h.askAgain(ctx)
	for {
		select {
		case <-changed:
			changed = h.app.Reconfigured()
			h.reconcile(ctx)
		case <-events.Ready():
			batch, err := events.Take()
			if err != nil {
				events.Close()
				events = h.app.Events.Subscribe("")
				h.outbox.LoseSight()
				h.askAgain(ctx)
			}
			for _, e := range batch {
				h.observe(ctx, e)
			}
		case <-ctx.Done():
			events.Close()
			h.stopReceivers(nil)
			return
		}
	}
}

// StartSending sends what is waiting until stop, and receives nothing. It is for a process that has no gateway to do that.
func (h *Hub) StartSending(ctx context.Context) (stop func()) {
	h.apply(h.app.Config().ChannelAccounts(), nil)
	return h.sendInBackground(ctx)
}

func (h *Hub) sendInBackground(ctx context.Context) (stop func()) {
	sending, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var done sync.WaitGroup
	done.Go(func() { h.outbox.Run(sending) })
	return func() {
		last, giveUp := context.WithTimeout(sending, lastWords)
		h.outbox.Flush(last)
		giveUp()
		cancel()
		done.Wait()
		h.client.CloseIdleConnections()
		for _, a := range h.accounts {
			a.client.CloseIdleConnections()
		}
	}
}

func (h *Hub) reconcile(ctx context.Context) {
	h.stopRevoked(ctx)
	h.apply(h.app.Config().ChannelAccounts(), func(settings config.ChannelAccount, a *account) *receiver {
		return h.startReceiver(ctx, settings, a.adapter)
	})
}

// apply touches only the accounts whose connection has changed, and stops an old receiver before it
// starts the new one.
func (h *Hub) apply(wanted []config.ChannelAccount, start func(config.ChannelAccount, *account) *receiver) {
	old, next := h.accounts, map[string]*account{}
	for _, settings := range wanted {
		fresh := h.newAccount(settings)
		if kept := old[settings.Name()]; kept != nil && reflect.DeepEqual(kept.connection, fresh.connection) && fresh.broken == nil {
			fresh = kept
		}
		next[settings.Name()] = fresh
	}
	h.stopReceivers(next)
	for _, settings := range wanted {
		a := next[settings.Name()]
		if a == old[settings.Name()] {
			continue
		}
		settings.Credentials = a.credentials
		if a.broken == nil {
			a.adapter, a.broken = h.factories[settings.Channel](settings, a.client)
		}
		if a.broken != nil {
			h.log.Error("a channel cannot be used", "channel", settings.Name(), "error", h.app.Secrets.Mask(a.broken.Error()))
		} else if start != nil {
			a.receiver = start(settings, a)
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.accounts = next
}

func (h *Hub) stopReceivers(except map[string]*account) {
	for name, a := range h.accounts {
		if except[name] != a && a.receiver != nil {
			a.receiver.stop()
		}
	}
}

// newAccount reads an account's credentials. It does not make the adapter yet.
func (h *Hub) newAccount(settings config.ChannelAccount) *account {
	settings, err := settings.ReadCredentials()
	a := &account{broken: err, connection: connection{
		credentials: settings.Credentials, options: settings.Options, apiRoot: settings.APIRoot, chunkLimit: settings.TextChunkLimit,
		proxy: h.app.Config().ProxySettings(settings), menu: settings.Commands.Native != "false",
	}}
	a.client = newClient(func() proxy.Settings { return a.proxy })
	for _, credential := range a.credentials {
		h.app.Secrets.Add(credential)
	}
	if c, missing := settings.MissingCredential(); missing && !c.ReceiveOnly && err == nil {
		a.broken = fmt.Errorf("it has no %s; set one under channels.%s, or as %s", c.Name, settings.Channel, c.Variable)
	}
	return a
}

// outlet fails for now, and not for good: the account may be back with the next change of the config.
func (h *Hub) outlet(route work.Route) (outbox.Outlet, error) {
	if sender := h.Outlets[route.Channel]; sender != nil {
		return outbox.Outlet{Sender: sender}, nil
	}
	settings, ok := h.app.Config().ChannelAccount(route.Channel, route.Account)
	h.mu.Lock()
	defer h.mu.Unlock()
	a := h.accounts[settings.Name()]
	if !ok || a == nil {
		return outbox.Outlet{}, errors.New("its channel or account is not switched on")
	} else if a.broken != nil {
		return outbox.Outlet{}, fmt.Errorf("%s cannot be used: %w", settings.Name(), a.broken)
	}
	return outbox.Outlet{Sender: a.adapter, Account: settings}, nil
}

func (h *Hub) states() map[string]api.ChannelState {
	h.mu.Lock()
	defer h.mu.Unlock()
	states := map[string]api.ChannelState{}
	for name, a := range h.accounts {
		if a.receiver != nil {
			states[name] = a.receiver.report()
		} else {
			states[name] = api.ChannelState{LastError: h.app.Secrets.Mask(a.broken.Error())}
		}
	}
	return states
}

func (h *Hub) observe(ctx context.Context, e event.Event) {
	h.outbox.Observe(ctx, e)
	if request, ok := approval.FromEvent(e); ok {
		h.ask(ctx, request)
	}
}
