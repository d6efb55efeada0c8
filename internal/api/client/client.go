// Package client is a chela at the far end of a gateway's WebSocket.
package client

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"chela/internal/api/protocol"
	"chela/internal/app"
	"chela/internal/core/transcript"
	"chela/internal/store"
)

// spareLife is how long an idle connection is trusted to be alive. A request that fails on a dead
// one cannot be told from one that was carried out, so it is safer to connect anew.
const spareLife = time.Second

// Target is a gateway and the proof for it.
type Target struct {
	URL  string
	Auth protocol.Auth
}

// Client implements app.Service. It is safe for concurrent use: each call has a connection to itself.
type Client struct {
	locate func() (Target, error)
	// patience is how long a Turn tries to get its connection back.
	patience time.Duration

	mu        sync.Mutex
	spare     *link
	idleSince time.Time
}

var _ app.Service = (*Client)(nil)

// Dial connects to the gateway. locate is asked before each connection, since a gateway that has
// been restarted may have another address and key.
func Dial(ctx context.Context, locate func() (Target, error)) (*Client, error) {
	c := &Client{locate: locate, patience: time.Minute}
	if err := c.use(ctx, func(*link) error { return nil }); err != nil {
		return nil, err
	}
	return c, nil
}

// Close ends the idle connection. The gateway's work goes on.
func (c *Client) Close() error {
	c.keep(nil)
	return nil
}

func (c *Client) keep(l *link) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.spare != nil {
		c.spare.close()
	}
	c.spare, c.idleSince = l, time.Now()
}

func (c *Client) take(ctx context.Context) (*link, error) {
	c.mu.Lock()
	l, fresh := c.spare, time.Since(c.idleSince) < spareLife
	c.spare = nil
	c.mu.Unlock()
	if l != nil && fresh {
		return l, nil
	} else if l != nil {
		l.close()
	}
	target, err := c.locate()
	if err != nil {
		return nil, err
	}
	return open(ctx, target)
}

func (c *Client) use(ctx context.Context, do func(*link) error) error {
	l, err := c.take(ctx)
	if err != nil {
		return err
	}
	if err := do(l); err != nil {
		l.close()
		return err
	}
	c.keep(l)
	return nil
}

// Call sends any request and reads its response into result.
func (c *Client) Call(ctx context.Context, method string, params, result any) error {
	return c.use(ctx, func(l *link) error { return l.call(ctx, method, params, result, nil) })
}

// CallFinal is Call, but waits past a response that only says "accepted".
func (c *Client) CallFinal(ctx context.Context, method string, params any, result *json.RawMessage) error {
	return c.use(ctx, func(l *link) error {
		err := l.call(ctx, method, params, result, nil)
		if err == nil && gjson.GetBytes(*result, "status").Str == "accepted" {
			err = l.await(ctx, result, nil)
		}
		return err
	})
}

func ask[T any](ctx context.Context, c *Client, method string, params any) (T, error) {
	var result T
	err := c.Call(ctx, method, params, &result)
	return result, err
}

// Resolve completes an address.
func (c *Client) Resolve(ctx context.Context, address app.Address) (app.Address, error) {
	return ask[app.Address](ctx, c, "chela.resolve", address)
}

// Stop ends a session's work, or one input.
func (c *Client) Stop(ctx context.Context, sessionKey, inputID string) ([]string, error) {
	return ask[[]string](ctx, c, "chela.stop", protocol.Stop{SessionKey: sessionKey, InputID: inputID})
}

// Find returns the session that a person means by name.
func (c *Client) Find(ctx context.Context, agent, name string) (store.Session, error) {
	return ask[store.Session](ctx, c, "chela.find", protocol.Find{Agent: agent, Name: name})
}

// Sessions lists sessions.
func (c *Client) Sessions(ctx context.Context, filter store.SessionFilter) (app.Page, error) {
	return ask[app.Page](ctx, c, "chela.sessions", filter)
}

// Entries returns part of a transcript, in as many frames as that takes.
func (c *Client) Entries(ctx context.Context, sessionID string, from, to int64) (entries []transcript.Entry, err error) {
	for {
		page, err := ask[protocol.EntriesPage](ctx, c, "chela.entries", protocol.Entries{SessionID: sessionID, From: from, To: to})
		if err != nil {
			return nil, err
		}
		for _, data := range page.Entries {
			var e transcript.Entry
			if err := json.Unmarshal(data, &e); err != nil {
				return nil, err
			}
			entries = append(entries, e)
		}
		if from = page.Next; from == 0 {
			return entries, nil
		}
	}
}

// Change applies an action to a session.
func (c *Client) Change(ctx context.Context, sessionKey string, action app.Action) (store.Session, error) {
	return ask[store.Session](ctx, c, "chela.change", protocol.Change{SessionKey: sessionKey, Action: action})
}

// Import stores a conversation, in as many frames as that takes.
func (c *Client) Import(ctx context.Context, request app.Import) (session store.Session, err error) {
	data, err := protocol.Marshal(request)
	if err != nil {
		return session, err
	}
	err = c.use(ctx, func(l *link) error {
		size := min(max(l.policy.MaxPayload/2, 1), 1<<20) // base64 and the frame need room too
		for ; len(data) > size; data = data[size:] {
			if err := l.call(ctx, "chela.import", protocol.ImportPart{Data: data[:size]}, nil, nil); err != nil {
				return err
			}
		}
		return l.call(ctx, "chela.import", protocol.ImportPart{Data: data, Last: true}, &session, nil)
	})
	return session, err
}

// Usage reports what the last days used.
func (c *Client) Usage(ctx context.Context, days int) (store.UsageReport, error) {
	return ask[store.UsageReport](ctx, c, "chela.usage", protocol.Usage{Days: days})
}

// Status reports on the gateway's chela.
func (c *Client) Status(ctx context.Context) (app.Status, error) {
	return ask[app.Status](ctx, c, "chela.status", nil)
}
