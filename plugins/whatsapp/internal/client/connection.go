package client

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.mau.fi/whatsmeow"
	"go.mau.fi/whatsmeow/types"
	"go.mau.fi/whatsmeow/types/events"

	"chela/internal/chat/channel"
)

// signInTimeout leaves room for the first sign-in, which makes and uploads several hundred keys.
const signInTimeout = 90 * time.Second

// connection is one socket to WhatsApp, with the keys that it uses. It is not used again once it has ended.
type connection struct {
	*adapter
	wa   *whatsmeow.Client
	keys *keyStore
	// number and lid are the account's two addresses. They are empty until the device is linked.
	number, lid types.JID

	// inbox is nil if the connection is only for sending. WhatsApp then keeps the messages for the next connection.
	inbox     channel.Inbox
	accepting sync.Mutex

	ctx context.Context // its cause says why the connection has ended
	end context.CancelCauseFunc
	// socket outlasts ctx until the socket is closed.
	socket      context.Context
	closeSocket context.CancelFunc

	ready, synced     chan struct{}
	onReady, onSynced func()
}

// newConnection takes the account's keys. It does not use the network yet.
func (a *adapter) newConnection(ctx context.Context, inbox channel.Inbox) (*connection, error) {
	keys, err := openKeys(ctx, a.dir)
	if err != nil {
		return nil, err
	}
	c := &connection{
		adapter: a, wa: whatsmeow.NewClient(keys.device, nil), keys: keys, inbox: inbox,
		number: keys.device.GetJID().ToNonAD(), lid: keys.device.GetLID().ToNonAD(),
		ready: make(chan struct{}), synced: make(chan struct{}),
	}
	c.ctx, c.end = context.WithCancelCause(ctx)
	c.socket, c.closeSocket = context.WithCancel(context.WithoutCancel(ctx))
	c.onReady, c.onSynced = sync.OnceFunc(func() { close(c.ready) }), sync.OnceFunc(func() { close(c.synced) })

	// A message can be decrypted only once. With these two, its text is committed together with the step of the ratchet,
	// and is kept until the handler has succeeded. Only then is WhatsApp told that it has arrived.
	c.wa.EnableDecryptedEventBuffer, c.wa.SynchronousAck = true, true
	c.wa.UseRetryMessageStore = true // a phone that could not decrypt a reply may ask for it after a restart
	c.wa.EnableAutoReconnect, c.wa.DisableLoginAutoReconnect = false, true
	c.wa.ManualHistorySyncDownload = true
	c.wa.BackgroundEventCtx = c.socket
	c.wa.SetPreLoginHTTPClient(a.http)
	c.wa.SetWebsocketHTTPClient(a.http)
	c.wa.SetMediaHTTPClient(a.http)
	c.wa.AddEventHandlerWithSuccessStatus(c.handle)
	return c, nil
}

func (c *connection) dial() error {
	defer context.AfterFunc(c.ctx, c.closeSocket)()
	if err := c.wa.ConnectContext(c.socket); err != nil {
		return fmt.Errorf("WhatsApp cannot be reached: %w", err)
	}
	return nil
}

func (c *connection) signIn() error {
	if c.number.IsEmpty() {
		c.end(channel.ErrNotLinked) // left by a link that no phone accepted
		return notLinked(c.dir)
	}
	defer time.AfterFunc(signInTimeout, func() { c.end(errors.New("WhatsApp did not finish the sign-in")) }).Stop()
	if err := c.dial(); err != nil {
		return err
	}
	select {
	case <-c.ready:
		return nil
	case <-c.ctx.Done():
		return context.Cause(c.ctx)
	}
}

// close returns once the socket is closed and no message is on its way to the inbox.
func (c *connection) close() {
	c.end(nil)
	c.wa.Disconnect()
	c.closeSocket()
	c.accepting.Lock()
	defer c.accepting.Unlock()
	cause := context.Cause(c.ctx)
	if r, ok := errors.AsType[*refusal](cause); ok {
		c.refusal.Store(r)
	}
	if reason, ok := errors.AsType[signedOut](cause); ok {
		_ = noteSignOut(c.dir, reason) // the caller gets the reason in any case
	}
	if c.keys.close(); errors.Is(cause, channel.ErrNotLinked) {
		_ = deleteKeys(c.dir) // keys that stay are refused again at the next sign-in
	}
}

// handle takes an event from whatsmeow, and reports whether it may be acknowledged.
func (c *connection) handle(event any) bool {
	switch e := event.(type) {
	case *events.Message:
		if err := c.accept(e); err != nil {
			c.end(err)
			// Later messages must not overtake this one, and whatsmeow ignores the result for one that the phone has resent.
			<-c.socket.Done()
			return false
		}
	case *events.Connected:
		c.onReady()
	case *events.PushNameSetting, *events.AppStateSyncComplete:
		c.goOnline()
	case *events.GroupInfo:
		if e.Name != nil {
			c.titles.Put(e.JID.String(), e.Name.Name)
		}
	case *events.UndecryptableMessage:
		if c.inbox != nil {
			c.inbox.Log("a message could not be decrypted, so its sender's phone is asked to send it again", "message", e.Info.ID)
		}
	default:
		if err := failureOf(event); err != nil {
			c.end(err)
		}
	}
	return true
}

// accept returns nil once a message is committed, or if it is none for chela.
func (c *connection) accept(e *events.Message) error {
	c.accepting.Lock()
	defer c.accepting.Unlock()
	if history := e.Message.GetProtocolMessage().GetHistorySyncNotification(); history != nil && c.isSelf(e.Info.Sender) {
		return c.learnFromHistory(history)
	}
	m, wanted, err := c.convert(e)
	switch {
	case err != nil, !wanted:
		return err
	case c.inbox == nil:
		c.onSynced() // whatever the phone has sent after this message waits as well
		<-c.ctx.Done()
	}
	if err := c.ctx.Err(); err != nil {
		return err
	}
	return c.inbox.Accept(c.ctx, m)
}
