package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"chela/internal/config"
	"chela/internal/host/child"
)

const (
	pingWait  = 5 * time.Second
	uncertain = "The call may have run, and was not repeated; check before you try it again"
)

// call runs a tool at most once. It reconnects only if the connection proves dead before the server has received the
// call.
func (s *server) call(ctx context.Context, name string, args json.RawMessage) (*sdk.CallToolResult, error) {
	for first := true; ; first = false {
		conn, err := s.acquire(ctx)
		if err != nil {
			return nil, fmt.Errorf("it was not run, because the MCP server %s cannot be reached: %w", s.name, err)
		}
		result, again, err := s.send(ctx, conn, &sdk.CallToolParams{Name: name, Arguments: args})
		if again {
			s.drop(conn)
		}
		s.release(conn)
		if !again || !first {
			return result, err
		}
	}
}

func (s *server) send(ctx context.Context, conn *connection, params *sdk.CallToolParams) (result *sdk.CallToolResult, again bool, err error) {
	if conn.timedOut.Swap(false) && !conn.isAlive(ctx) {
		return nil, true, fmt.Errorf("it was not run, because the MCP server %s has stopped answering", s.name)
	}
	limit := config.Milliseconds(s.options.Load().RequestTimeoutMs)
	timed, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	defer child.IfStuck(timed, shortPause, conn.abort)()
	timed, sent := withDelivery(timed)
	result, err = conn.session.CallTool(timed, params)
	switch refusal := serverError(err); {
	case err == nil:
		return result, false, nil
	case ctx.Err() != nil:
		return nil, false, errors.New("it was stopped, and the server was told. " + uncertain)
	case timed.Err() != nil:
		conn.timedOut.Store(true)
		return nil, false, fmt.Errorf("the MCP server %s did not answer within %v (requestTimeoutMs). %s", s.name, limit, uncertain)
	case !sent.received.Load():
		again = sent.expired.Load() || sent.status.Load() == 0 || sent.refusal.Load() != nil
		return nil, again, fmt.Errorf("it was not run, because the MCP server %s did not take it: %w", s.name, sent.explain(err))
	case refusal != nil && sent.status.Load() == 0:
		return nil, false, fmt.Errorf("the MCP server %s says: %s (code %d)", s.name, refusal.Message, refusal.Code)
	}
	return nil, false, fmt.Errorf("no usable answer came from the MCP server %s: %w. %s", s.name, conn.explain(sent.explain(err)), uncertain)
}

// isAlive pings the server and reports whether it responded. An error response counts too.
func (c *connection) isAlive(ctx context.Context) bool {
	timed, cancel := context.WithTimeout(ctx, pingWait)
	defer cancel()
	defer child.IfStuck(timed, shortPause, c.abort)()
	err := c.session.Ping(timed, nil)
	return err == nil || serverError(err) != nil || ctx.Err() != nil // a cancelled run says nothing about the server
}
