// Package client is chela's adapter for WhatsApp. It is a linked device of an account, as WhatsApp Web is.
package client

import (
	"context"
	"errors"
	"net/http"
	"path/filepath"
	"sync/atomic"
	"time"

	"chela/internal/base/fspath"
	"chela/internal/base/notify"
	"chela/internal/chat/channel"
	"chela/internal/chat/link"
	"chela/internal/chat/markup"
	"chela/internal/chat/whatsapp"
	"chela/internal/config"
)

const (
	// WhatsApp takes far longer messages, but a phone folds them away.
	maxLength = 4000
	// aliveEvery is how often an open connection is reported. whatsmeow pings, and reports only the pings that fail.
	aliveEvery = 30 * time.Second
)

// adapter is one account. WhatsApp allows a device one connection, and ends the older of two, so all methods share one.
type adapter struct {
	markup.Splitter
	options  whatsapp.Options
	dir      string
	http     *http.Client
	maxBytes int64 // of a file that does not state its size

	slot     chan struct{}              // held by whoever has the keys open
	receiver atomic.Pointer[connection] // that of a running Receive, once it has signed in
	signedIn notify.Signal
	refusal  atomic.Pointer[refusal] // the last one

	pace   link.Limiter
	recent link.Cache[recentMessage] // by chat and id
	sentAt link.Cache[time.Time]     // by id
	titles link.Cache[string]        // of groups
	timers link.Cache[uint32]        // the seconds after which a chat's messages disappear
}

// New is the channel.Factory for WhatsApp.
func New(account config.ChannelAccount, client *http.Client) (channel.Adapter, error) {
	if account.DataDir == "" {
		return nil, errors.New("the account has no folder for its keys")
	}
	routed, err := newHTTPClient(client, account.APIRoot)
	if err != nil {
		return nil, err
	}
	options, _ := account.Options.(whatsapp.Options)
	return &adapter{
		Splitter: markup.NewSplitter(dialect(), maxLength, account.TextChunkLimit),
		options:  options, dir: account.DataDir, http: routed, maxBytes: int64(account.MediaMaxMb * (1 << 20)),
		slot: make(chan struct{}, 1),
	}, nil
}

// Receive implements channel.Adapter.
func (a *adapter) Receive(ctx context.Context, inbox channel.Inbox) error {
	return a.connected(ctx, inbox, func(c *connection) error {
		a.receiver.Store(c)
		defer a.receiver.Store(nil)
		a.signedIn.Notify()
		c.fetchName()
		c.goOnline()
		for tick := time.Tick(aliveEvery); ; {
			inbox.Alive()
			select {
			case <-tick:
			case <-c.ctx.Done():
				return context.Cause(c.ctx)
			}
		}
	})
}

// Identify implements channel.Adapter. Without a receiver it signs in, since only that shows whether the keys still work.
func (a *adapter) Identify(ctx context.Context) (string, error) {
	var number string
	err := a.request(ctx, func(c *connection) error {
		number = person{number: c.number}.id()
		return nil
	})
	return number, err
}

// alone waits for the slot, and holds it while do runs.
func (a *adapter) alone(ctx context.Context, do func() error) error {
	select {
	case a.slot <- struct{}{}:
		defer func() { <-a.slot }()
		return do()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// connected waits for the slot, and calls use with a new connection.
func (a *adapter) connected(ctx context.Context, inbox channel.Inbox, use func(*connection) error) error {
	return a.alone(ctx, func() error { return a.connect(ctx, inbox, use) })
}

// connect signs in, calls use, and closes the connection. The caller holds the slot.
func (a *adapter) connect(ctx context.Context, inbox channel.Inbox, use func(*connection) error) error {
	if !fspath.Exists(filepath.Join(a.dir, keysFile)) {
		return notLinked(a.dir)
	}
	c, err := a.newConnection(ctx, inbox)
	if err != nil {
		return err
	}
	defer c.close()
	if err := c.signIn(); err != nil {
		return err
	}
	a.refusal.Store(nil)
	return use(c)
}

// request calls use with the receiver's connection, or with one that lasts for this call if there is no receiver.
func (a *adapter) request(ctx context.Context, use func(*connection) error) error {
	for {
		signedIn := a.signedIn.Next()
		if c := a.receiver.Load(); c != nil {
			return use(c)
		}
		if r := a.refusal.Load(); r != nil && time.Now().Before(r.until) {
			return r // the outbox tries again far more often than WhatsApp should be asked
		}
		select {
		case a.slot <- struct{}{}:
			defer func() { <-a.slot }()
			return a.connect(ctx, nil, use)
		case <-signedIn:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
