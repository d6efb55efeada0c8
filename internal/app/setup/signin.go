package setup

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"

	"chela/internal/config"
	"chela/internal/model/login"
)

var errSignInOver = errors.New("that sign-in is over; start it again")

// SignIns runs a sign-in to a provider for a client that may lose its connection meanwhile, as a phone does when it
// changes tabs. One runs at a time. The zero value is ready to use.
type SignIns struct {
	mu      sync.Mutex
	current *signIn
	running sync.WaitGroup
}

// StartedSignIn is a sign-in that waits for the user to visit Address.
type StartedSignIn struct {
	ID      string `json:"id"`
	Address string `json:"address"`
}

// signIn is one sign-in, and its signin.User.
type signIn struct {
	id      string
	cancel  context.CancelFunc
	address chan string
	pastes  chan paste
	last    paste // Only Paste uses it.

	done   chan struct{} // It is closed once the next two are set.
	result login.Result
	err    error
}

// paste is an address that the user has pasted, with the way to tell them that it is wrong.
type paste struct {
	text    string
	refused chan error
}

func (s *signIn) Visit(address string) { s.address <- address }

func (s *signIn) Paste(ctx context.Context, problem error) (string, error) {
	if problem != nil {
		s.last.refused <- problem
	}
	select {
	case s.last = <-s.pastes:
		return s.last.text, nil
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// Start begins a sign-in in place of any other. It goes on until it is finished or cancelled, or ctx ends.
func (all *SignIns) Start(ctx context.Context, cfg *config.Config, provider, account string) (StartedSignIn, error) {
	provider, err := login.Find(provider)
	if err != nil {
		return StartedSignIn{}, err
	}
	s := &signIn{id: rand.Text(), address: make(chan string, 1), pastes: make(chan paste), done: make(chan struct{})}
	ctx, s.cancel = context.WithCancel(ctx)
	all.mu.Lock()
	if all.current != nil {
		all.current.cancel()
	}
	all.current = s
	all.running.Go(func() {
		defer close(s.done)
		defer s.cancel()
		if s.result, s.err = login.In(ctx, cfg, provider, account, s); errors.Is(s.err, context.Canceled) {
			s.err = errSignInOver
		}
	})
	all.mu.Unlock()
	select {
	case address := <-s.address:
		return StartedSignIn{s.id, address}, nil
	case <-s.done:
		return StartedSignIn{}, s.err
	}
}

func (all *SignIns) find(id string) *signIn {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.current == nil || all.current.id != id {
		return nil
	}
	return all.current
}

// Finish waits for a sign-in's end. pasted, if it is not empty, is the address at which the user's browser ended. If
// that is the wrong one, Finish says why, and the sign-in goes on.
func (all *SignIns) Finish(ctx context.Context, id, pasted string) (login.Result, error) {
	s := all.find(id)
	if s == nil {
		return login.Result{}, errSignInOver
	}
	p, pastes := paste{pasted, make(chan error, 1)}, s.pastes
	if pasted == "" {
		pastes = nil
	}
	for {
		select {
		case pastes <- p:
			pastes = nil
		case err := <-p.refused:
			return login.Result{}, err
		case <-s.done:
			return s.result, s.err
		case <-ctx.Done():
			return login.Result{}, ctx.Err()
		}
	}
}

// Cancel gives a sign-in up, unless it is over.
func (all *SignIns) Cancel(id string) {
	if s := all.find(id); s != nil {
		s.cancel()
	}
}

// Wait returns once no sign-in runs. The contexts that Start was given must have ended.
func (all *SignIns) Wait() { all.running.Wait() }
