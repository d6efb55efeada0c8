// Package adapter connects a Matrix account. It uses mautrix for requests and for encryption, and runs the sync loop
// itself, because mautrix's own loop stores a batch's token before the batch has been handled.
package adapter

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"

	"maunium.net/go/mautrix"
	"maunium.net/go/mautrix/id"

	"chela/internal/chat/channel"
	"chela/internal/chat/link"
	"chela/internal/chat/markup"
	"chela/internal/chat/matrix"
	"chela/internal/config"
)

type adapter struct {
	markup.Splitter
	account  account
	previews link.Limiter
	failures int // batches in a row that a room has held up; only Receive uses it

	mu   sync.Mutex
	open *connection
}

// connection is a signed-in device with its stored data. chela gives an account to one process at a time, which
// matters because two that advanced the same ratchets would make messages unreadable.
type connection struct {
	api     *mautrix.Client
	media   *mautrix.Client // has no timeout, and follows redirects to a content network
	me      id.UserID
	options matrix.Options
	store   store
	keys    *keyring // nil if encryption is switched off

	// receiving is set while the sync loop keeps rooms and the members' devices up to date.
	receiving atomic.Bool
	rooms     roomCache
	typing    sync.Map   // the rooms in which the bot is shown as typing
	creating  sync.Mutex // held while a direct room is looked for and made
}

// New is the channel.Factory for Matrix.
func New(settings config.ChannelAccount, client *http.Client) (channel.Adapter, error) {
	account, err := readAccount(settings, client)
	if err != nil {
		return nil, err
	}
	return &adapter{Splitter: markup.NewSplitter(dialect(), messageLimit, settings.TextChunkLimit), account: account}, nil
}

// Identify implements channel.Adapter. It publishes the device's keys, so people can write to the bot before its first start.
func (a *adapter) Identify(ctx context.Context) (name string, err error) {
	err = a.use(ctx, func(c *connection) error {
		name = c.me.String()
		_, err := c.api.Whoami(ctx)
		return err
	})
	return name, err
}

// use calls do with the connection, which it makes if need be. It classifies the error for chela.
func (a *adapter) use(ctx context.Context, do func(*connection) error) error {
	c, err := a.connect(ctx)
	if err != nil {
		return classify(err)
	}
	err = do(c)
	if errors.Is(err, errKeysUnsaved) || errors.Is(err, mautrix.MUnknownToken) && a.account.password != "" {
		a.mu.Lock()
		defer a.mu.Unlock()
		if a.open == c {
			_ = a.disconnect() // the first error says more
		}
		return fmt.Errorf("the bot has to sign in again: %s", err) //nolint:errorlint // wrapped, it would count as permanent
	}
	return classify(err)
}

func (a *adapter) connect(ctx context.Context) (*connection, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.open != nil {
		return a.open, nil
	}
	c := &connection{options: a.account.Options}
	if err := c.start(ctx, a.account); err != nil {
		return nil, errors.Join(err, c.close())
	}
	a.open = c
	return c, nil
}

func (c *connection) start(ctx context.Context, account account) (err error) {
	if c.api, err = account.signIn(ctx); err != nil {
		return err
	}
	c.me = c.api.UserID
	c.media = &mautrix.Client{HomeserverURL: c.api.HomeserverURL, AccessToken: c.api.AccessToken, Client: account.client, Log: c.api.Log}
	if c.store, err = openStore(ctx, account.dir, c.me); err != nil || !account.encrypts() {
		return err
	}
	c.keys, err = openKeyring(ctx, c.api, c.store)
	return err
}

func (c *connection) close() (err error) {
	if c.keys != nil {
		c.keys.machine.Destroy()
	}
	if c.store.Database != nil {
		err = c.store.Close()
	}
	return err
}

// disconnect closes the connection, if there is one. The caller holds a.mu.
func (a *adapter) disconnect() error {
	c := a.open
	if a.open = nil; c == nil {
		return nil
	}
	return c.close()
}

// Close implements io.Closer.
func (a *adapter) Close() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.disconnect()
}
