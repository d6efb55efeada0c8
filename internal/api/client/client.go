// Package client is a chela at the far end of a gateway's WebSocket.
package client

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"chela/internal/api"
	"chela/internal/api/protocol"
	"chela/internal/core/transcript"
	"chela/internal/core/work"
)

// maxIdleTime is how long an idle connection is trusted to be alive. A request that fails on a dead
// one cannot be told from one that was carried out, so it is safer to connect anew.
const maxIdleTime = time.Second

// Target is a gateway and the proof for it.
type Target struct {
	URL  string
	Auth protocol.Auth
}

// Client is an api.Conn to a gateway. It is safe for concurrent use: each call has a connection to itself.
type Client struct {
	locate func() (Target, error)
	// reconnectTimeout is how long a Turn tries to get its connection back.
	reconnectTimeout time.Duration

	mu        sync.Mutex
	idle      *connection
	idleSince time.Time
}

// Dial connects to the gateway. locate is asked before each connection, since a gateway that has
// been restarted may have another address and key.
func Dial(ctx context.Context, locate func() (Target, error)) (*Client, error) {
	c := &Client{locate: locate, reconnectTimeout: time.Minute}
	if err := c.withConnection(ctx, func(*connection) error { return nil }); err != nil {
		return nil, err
	}
	return c, nil
}

// Close ends the idle connection. The gateway's work goes on.
func (c *Client) Close() error {
	c.putIdle(nil)
	return nil
}

func (c *Client) putIdle(l *connection) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.idle != nil {
		c.idle.close()
	}
	c.idle, c.idleSince = l, time.Now()
}

func (c *Client) takeIdle(ctx context.Context) (*connection, error) {
	c.mu.Lock()
	l, fresh := c.idle, time.Since(c.idleSince) < maxIdleTime
	c.idle = nil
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

func (c *Client) withConnection(ctx context.Context, do func(*connection) error) error {
	l, err := c.takeIdle(ctx)
	if err != nil {
		return err
	}
	if err := do(l); err != nil {
		l.close()
		return err
	}
	c.putIdle(l)
	return nil
}

// Call sends any request and reads its response into result. Three operations need more than one frame:
// a turn streams its events, and transcripts are read and imported in pieces.
func (c *Client) Call(ctx context.Context, method string, params, result any) (err error) {
	switch request := params.(type) {
	case api.TurnRequest:
		*result.(*work.Outcome), err = c.runTurn(ctx, request.Input, request.OnEvent)
		return err
	case api.EntriesRequest:
		return c.readEntries(ctx, request, result.(*[]transcript.Entry))
	case api.ImportRequest:
		return c.importSession(ctx, request, result)
	default:
		return c.call(ctx, method, params, result)
	}
}

func (c *Client) call(ctx context.Context, method string, params, result any) error {
	return c.withConnection(ctx, func(l *connection) error { return l.call(ctx, method, params, result, nil) })
}

// CallFinal is Call, but waits past a response that only says "accepted".
func (c *Client) CallFinal(ctx context.Context, method string, params any, result *json.RawMessage) error {
	return c.withConnection(ctx, func(l *connection) error {
		err := l.call(ctx, method, params, result, nil)
		if err == nil && gjson.GetBytes(*result, "status").Str == "accepted" {
			err = l.await(ctx, result, nil)
		}
		return err
	})
}

// readEntries appends one page after another to entries.
func (c *Client) readEntries(ctx context.Context, request api.EntriesRequest, entries *[]transcript.Entry) error {
	for {
		var page protocol.EntriesPage[transcript.Entry]
		if err := c.call(ctx, api.ReadEntries.Name, request, &page); err != nil {
			return err
		}
		*entries = append(*entries, page.Entries...)
		if request.From = page.Next; page.Next == 0 {
			return nil
		}
	}
}

// importSession sends the JSON of a request in as many frames as that takes.
func (c *Client) importSession(ctx context.Context, request api.ImportRequest, result any) error {
	data, err := protocol.Marshal(request)
	if err != nil {
		return err
	}
	return c.withConnection(ctx, func(l *connection) error {
		size := min(max(l.policy.MaxPayload/2, 1), 1<<20) // The base64 encoding and the frame need room too.
		for ; len(data) > size; data = data[size:] {
			if err := l.call(ctx, api.ImportSession.Name, protocol.ImportPart{Data: data[:size]}, nil, nil); err != nil {
				return err
			}
		}
		return l.call(ctx, api.ImportSession.Name, protocol.ImportPart{Data: data, Last: true}, result, nil)
	})
}
