// Package client calls operations on a gateway over its WebSocket.
package client

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"chela/internal/api"
	"chela/internal/api/protocol"
	"chela/internal/base/texts"
	"chela/internal/core/transcript"
	"chela/internal/core/work"
)

// maxIdleTime is how long an idle connection is reused. When a request fails on a dead connection, there is no way to
// know whether it was carried out, so after this time it is safer to connect again.
const maxIdleTime = time.Second

// Target is a gateway's address and the credential for it.
type Target struct {
	URL  string
	Auth protocol.Auth
	// Certificate is that of discovery.Info, and Fingerprint that of a remote gateway's certificate. Either one is
	// trusted in place of the system's roots.
	Certificate, Fingerprint string
}

// Client is an api.Conn to a gateway. It is safe for concurrent use: each call has a connection to itself.
type Client struct {
	locate func() (Target, error)
	// reconnectTimeout is how long a turn keeps trying to reconnect.
	reconnectTimeout time.Duration

	mu        sync.Mutex
	idle      *connection
	idleSince time.Time
}

// Dial connects to the gateway. It calls locate before each connection, since a gateway that has been restarted may
// have another address and key.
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

func (c *Client) putIdle(conn *connection) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.idle != nil {
		c.idle.close()
	}
	c.idle, c.idleSince = conn, time.Now()
}

func (c *Client) takeIdle(ctx context.Context) (*connection, error) {
	c.mu.Lock()
	conn, fresh := c.idle, time.Since(c.idleSince) < maxIdleTime
	c.idle = nil
	c.mu.Unlock()
	if conn != nil && fresh {
		return conn, nil
	} else if conn != nil {
		conn.close()
	}
	target, err := c.locate()
	if err != nil {
		return nil, err
	}
	return open(ctx, target)
}

func (c *Client) withConnection(ctx context.Context, do func(*connection) error) error {
	conn, err := c.takeIdle(ctx)
	if err != nil {
		return err
	}
	if err := do(conn); err != nil {
		conn.close()
		return err
	}
	c.putIdle(conn)
	return nil
}

// Call sends any request and reads its response into result. Some operations need more than one frame:
// a turn streams its events, and transcripts and uploads go in pieces.
func (c *Client) Call(ctx context.Context, method string, params, result any) (err error) {
	switch request := params.(type) {
	case api.TurnRequest:
		*result.(*work.Outcome), err = c.runTurn(ctx, request.Input, request.OnEvent)
		return err
	case api.EntriesRequest:
		return c.readEntries(ctx, request, result.(*[]transcript.Entry))
	case api.ImportRequest:
		return c.importSession(ctx, request, result)
	case api.Part:
		return c.uploadPart(ctx, request)
	default:
		return c.call(ctx, method, params, result)
	}
}

func (c *Client) call(ctx context.Context, method string, params, result any) error {
	return c.withConnection(ctx, func(conn *connection) error { return conn.call(ctx, method, params, result, nil) })
}

// CallFinal is like Call, but if the first response only says "accepted", it waits for the second.
func (c *Client) CallFinal(ctx context.Context, method string, params any, result *json.RawMessage) error {
	return c.withConnection(ctx, func(conn *connection) error {
		err := conn.call(ctx, method, params, result, nil)
		if err == nil && gjson.GetBytes(*result, "status").Str == "accepted" {
			err = conn.await(ctx, result, nil)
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
	data, err := texts.JSON(request)
	if err != nil {
		return err
	}
	return c.withConnection(ctx, func(conn *connection) error {
		for size := conn.pieceBytes(); len(data) > size; data = data[size:] {
			if err := conn.call(ctx, api.ImportSession.Name, protocol.ImportPart{Data: data[:size]}, nil, nil); err != nil {
				return err
			}
		}
		return conn.call(ctx, api.ImportSession.Name, protocol.ImportPart{Data: data, Last: true}, result, nil)
	})
}

// uploadPart sends a part of a file in as many frames as that takes.
func (c *Client) uploadPart(ctx context.Context, part api.Part) error {
	return c.withConnection(ctx, func(conn *connection) error {
		for size := conn.pieceBytes(); len(part.Data) > size; part.Offset, part.Data = part.Offset+int64(size), part.Data[size:] {
			if err := conn.call(ctx, api.UploadPart.Name, api.Part{UploadID: part.UploadID, Offset: part.Offset, Data: part.Data[:size]}, nil, nil); err != nil {
				return err
			}
		}
		return conn.call(ctx, api.UploadPart.Name, part, nil, nil)
	})
}
