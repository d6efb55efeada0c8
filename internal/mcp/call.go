package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	pingWait  = 5 * time.Second
	uncertain = "The call may have run, and was not repeated; check before you try it again"
)

// receipt is what a transport knows of a request's fate. The SDK's errors do not say whether one
// reached the server, and only one that did not may be sent again.
type receipt struct {
	taken   atomic.Bool  // the server may have acted on it
	status  atomic.Int32 // of an HTTP refusal
	expired atomic.Bool  // the refusal was of our session
}

type receiptKey struct{}

func withReceipt(ctx context.Context) (context.Context, *receipt) {
	r := &receipt{}
	return context.WithValue(ctx, receiptKey{}, r), r
}

func receiptOf(ctx context.Context) *receipt {
	if r, ok := ctx.Value(receiptKey{}).(*receipt); ok {
		return r
	}
	return &receipt{}
}

func (r *receipt) explain(err error) error {
	if status := r.status.Load(); status != 0 {
		return fmt.Errorf("%w (%w)", statusError(status), err)
	}
	return err
}

type statusError int

func (e statusError) Error() string {
	if e == http.StatusUnauthorized || e == http.StatusForbidden {
		return fmt.Sprintf("it answered HTTP %d; put a valid token in its headers, as chela cannot sign in with OAuth", int(e))
	}
	return fmt.Sprintf("it answered HTTP %d", int(e))
}

// serverError returns the error that the server itself answered with, if err is one.
func serverError(err error) *jsonrpc.Error {
	const rejected, clientClosing = -32005, -32003 // the SDK reports its own troubles with the codes between these
	var answer *jsonrpc.Error
	if errors.As(err, &answer) && (answer.Code < rejected || answer.Code > clientClosing) {
		return answer
	}
	return nil
}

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
	limit := milliseconds(s.options.Load().RequestTimeoutMs)
	timed, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	defer l.unjam(timed)()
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
	defer l.unjam(timed)()
	err := l.session.Ping(timed, nil)
	return err == nil || serverError(err) != nil || ctx.Err() != nil // a stopped run is no sign of a dead server
}
