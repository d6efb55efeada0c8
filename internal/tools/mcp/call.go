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

// call runs a tool at most once. It connects again if the connection proves dead before the server has the call.
func (s *server) call(ctx context.Context, name string, args json.RawMessage) (*sdk.CallToolResult, error) {
	for first := true; ; first = false {
		l, err := s.acquire(ctx)
		if err != nil {
			return nil, fmt.Errorf("it was not run, because the MCP server %s cannot be reached: %w", s.name, err)
		}
		result, again, err := s.send(ctx, l, &sdk.CallToolParams{Name: name, Arguments: args})
		if again {
			s.drop(l)
		}
		s.release(l)
		if !again || !first {
			return result, err
		}
	}
}

func (s *server) send(ctx context.Context, l *link, params *sdk.CallToolParams) (result *sdk.CallToolResult, again bool, err error) {
	if l.doubted.Swap(false) && !l.answers(ctx) {
		return nil, true, fmt.Errorf("it was not run, because the MCP server %s has stopped answering", s.name)
	}
	limit := config.Milliseconds(s.options.Load().RequestTimeoutMs)
	timed, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	defer child.IfStuck(timed, shortPause, l.cut)()
	timed, fate := withReceipt(timed)
	result, err = l.session.CallTool(timed, params)
	switch refusal := serverError(err); {
	case err == nil:
		return result, false, nil
	case ctx.Err() != nil:
		return nil, false, errors.New("it was stopped, and the server was told. " + uncertain)
	case timed.Err() != nil:
		l.doubted.Store(true)
		return nil, false, fmt.Errorf("the MCP server %s did not answer within %v (requestTimeoutMs). %s", s.name, limit, uncertain)
	case !fate.taken.Load():
		again = fate.expired.Load() || fate.status.Load() == 0
		return nil, again, fmt.Errorf("it was not run, because the MCP server %s did not take it: %w", s.name, fate.explain(err))
	case refusal != nil && fate.status.Load() == 0:
		return nil, false, fmt.Errorf("the MCP server %s says: %s (code %d)", s.name, refusal.Message, refusal.Code)
	}
	return nil, false, fmt.Errorf("no usable answer came from the MCP server %s: %w. %s", s.name, l.explain(fate.explain(err)), uncertain)
}

// answers reports whether the server is still there. Refusing a ping will do.
func (l *link) answers(ctx context.Context) bool {
	timed, cancel := context.WithTimeout(ctx, pingWait)
	defer cancel()
	defer child.IfStuck(timed, shortPause, l.cut)()
	err := l.session.Ping(timed, nil)
	return err == nil || serverError(err) != nil || ctx.Err() != nil // a stopped run is no sign of a dead server
}
