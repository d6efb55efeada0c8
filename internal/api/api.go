// Package api declares the operations: each thing that a user can ask chela to do, with its name on the wire,
// the right that it needs, and its request and result types. An operation behaves the same whether it is
// called in this process or on a gateway.
//
// To add one, declare it in the file of its subject, write its handler in package app, and bind the two in
// app/operations.go.
package api

import (
	"context"
	"reflect"
	"slices"

	"chela/internal/base/errs"
)

// Right is a permission that a caller may hold. Its value is the name of a WebSocket scope.
type Right string

// The rights. Admin implies every other right, and Write implies Read.
const (
	Read      Right = "operator.read"
	Write     Right = "operator.write"
	Admin     Right = "operator.admin"
	Approvals Right = "operator.approvals" // The caller may see and answer approval requests.
)

// Rights are the rights of one caller.
type Rights []Right

// Allow reports whether the rights include or imply need. Everyone has the empty right.
func (r Rights) Allow(need Right) bool {
	return need == "" || slices.Contains(r, need) || slices.Contains(r, Admin) || need == Read && slices.Contains(r, Write)
}

// Conn carries operations to a chela. It is a Dispatcher in this process, or the client of a gateway.
type Conn interface {
	// Call runs the operation with that name and stores its result in the value that result points to.
	Call(ctx context.Context, name string, request, result any) error
}

// Op is an operation whose request has the type Q and whose result has the type A.
type Op[Q, A any] struct {
	Name  string // It is also the name of the gateway's method.
	Needs Right
	// Detached marks a short change that a gateway completes even if the client has disconnected.
	Detached bool
}

// Call runs the operation on conn.
func (op Op[Q, A]) Call(ctx context.Context, conn Conn, request Q) (result A, err error) {
	err = conn.Call(ctx, op.Name, request, &result)
	return result, err
}

// Decoder may be given to a Dispatcher in place of a request. It fills in the request that into points to.
type Decoder func(into any) error

// Handler is an operation together with the function that carries it out.
type Handler struct {
	Name     string
	Needs    Right
	Detached bool
	run      func(ctx context.Context, request, result any) error
}

// Bind makes handle the operation's handler.
func (op Op[Q, A]) Bind(handle func(context.Context, Q) (A, error)) Handler {
	return Handler{op.Name, op.Needs, op.Detached, func(ctx context.Context, request, result any) error {
		typed, ok := request.(Q)
		if !ok {
			if err := request.(Decoder)(&typed); err != nil {
				return err
			}
		}
		answer, err := handle(ctx, typed)
		reflect.ValueOf(result).Elem().Set(reflect.ValueOf(answer)) // The result is an *A, or an *any with a Decoder.
		return err
	}}
}

// Dispatcher is the Conn that calls handlers in this process, for a caller who has the given rights.
type Dispatcher struct {
	Handlers []Handler
	Rights   Rights
}

// Call checks the caller's rights, and then runs the operation's handler.
func (d Dispatcher) Call(ctx context.Context, name string, request, result any) error {
	i := slices.IndexFunc(d.Handlers, func(h Handler) bool { return h.Name == name })
	switch {
	case i < 0:
		return errs.Invalid("unknown method: %s", name)
	case !d.Rights.Allow(d.Handlers[i].Needs):
		return errs.Invalid("missing scope: %s", d.Handlers[i].Needs)
	}
	return d.Handlers[i].run(ctx, request, result)
}

// AsOwner returns a Dispatcher whose caller has every right, as a user of this machine's state folder does.
func AsOwner(handlers ...Handler) Dispatcher { return Dispatcher{handlers, Rights{Admin}} }
