package mcp

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// delivery records whether a request reached the server. The SDK's errors do not say so, and only a request that did
// not reach the server may be sent again.
type delivery struct {
	received atomic.Bool           // the server may have acted on it
	status   atomic.Int32          // the HTTP error status, if there was one
	expired  atomic.Bool           // the server no longer knows the session
	refusal  atomic.Pointer[error] // why the request had no token that the server takes
}

type deliveryKey struct{}

func withDelivery(ctx context.Context) (context.Context, *delivery) {
	r := &delivery{}
	return context.WithValue(ctx, deliveryKey{}, r), r
}

func deliveryOf(ctx context.Context) *delivery {
	if r, ok := ctx.Value(deliveryKey{}).(*delivery); ok {
		return r
	}
	return &delivery{}
}

func (d *delivery) explain(err error) error {
	if refusal := d.refusal.Load(); refusal != nil {
		return *refusal
	}
	if status := d.status.Load(); status != 0 {
		return fmt.Errorf("%w (%w)", statusError(status), err)
	}
	return err
}

type statusError int

func (e statusError) Error() string {
	if e == http.StatusUnauthorized || e == http.StatusForbidden {
		return fmt.Sprintf("it answered HTTP %d; check the token in its headers, and what its account may do", int(e))
	}
	return fmt.Sprintf("it answered HTTP %d", int(e))
}

// serverError returns the error that the server itself answered with, if err is one.
func serverError(err error) *jsonrpc.Error {
	// The SDK reports its own failures as the same type, with codes that servers may use too.
	own := map[int64]string{-32003: "client is closing", -32004: "server is closing", -32005: "rejected by transport"}
	if answer, ok := errors.AsType[*jsonrpc.Error](err); ok && (own[answer.Code] == "" || own[answer.Code] != answer.Message) {
		return answer
	}
	return nil
}
