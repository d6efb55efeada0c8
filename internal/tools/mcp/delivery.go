package mcp

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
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
	// The SDK reports its own troubles in the same form, with codes that servers are free to use too.
	own := map[int64]string{-32003: "client is closing", -32004: "server is closing", -32005: "rejected by transport"}
	if answer, ok := errors.AsType[*jsonrpc.Error](err); ok && (own[answer.Code] == "" || own[answer.Code] != answer.Message) {
		return answer
	}
	return nil
}
