package channeltest

import (
	"context"
	"io"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"

	"chela/internal/chat/channel"
	"chela/internal/chat/link/linktest"
	"chela/internal/testkit/check"
)

// Rig is an adapter that is connected to a fake, and the inbox that it fills.
type Rig struct {
	*testing.T
	Fake    Fake
	Adapter channel.Adapter

	lacks []Ability
	inbox *inbox
	ended chan error
	stop  func()
}

// Connect makes an adapter for fake, and has it receive until the test ends.
func Connect(t *testing.T, factory channel.Factory, fake Fake) *Rig {
	t.Helper()
	client := &http.Client{Transport: &http.Transport{}}
	t.Cleanup(client.CloseIdleConnections)
	account := fake.Account()
	if account.DataDir == "" {
		account.DataDir = t.TempDir()
	}
	adapter, err := factory(account, client)
	r := &Rig{T: t, Fake: fake, Adapter: adapter, inbox: &inbox{Inbox: linktest.NewInbox()}}
	check.Must(r, err)
	if closer, ok := adapter.(io.Closer); ok {
		t.Cleanup(func() { check.Must(t, closer.Close()) })
	}
	r.receive()
	return r
}

func (r *Rig) receive() {
	r.Helper()
	ctx, cancel := context.WithCancel(r.Context())
	ended := make(chan error, 1)
	r.inbox.Signs.Store(0)
	go func() {
		defer close(ended)
		ended <- r.Adapter.Receive(ctx, r.inbox)
	}()
	r.ended, r.stop = ended, cancel
	r.Cleanup(func() {
		cancel()
		<-ended
	})
	check.Eventually(r, "a sign of life", func() bool { return r.inbox.Signs.Load() > 0 && r.Fake.Connections() > 0 || len(ended) > 0 })
	if len(ended) > 0 {
		r.Fatalf("Receive ended: %v", <-ended)
	}
}

func (r *Rig) has(ability Ability) bool { return !slices.Contains(r.lacks, ability) }

// need skips the test on a platform that lacks an ability.
func (r *Rig) need(ability Ability) {
	if !r.has(ability) {
		r.Skipf("the platform has no %s", ability)
	}
}

// Next waits for the next message that the adapter hands over.
func (r *Rig) Next() channel.Message {
	r.Helper()
	check.Eventually(r, "a message", func() bool { return len(r.inbox.Taken) > 0 })
	return <-r.inbox.Taken
}

// end waits for Receive to return, and for its connection to be gone.
func (r *Rig) end() error {
	r.Helper()
	check.Eventually(r, "Receive to return", func() bool { return len(r.ended) > 0 })
	check.Eventually(r, "the connection to close", func() bool { return r.Fake.Connections() == 0 })
	return <-r.ended
}

// inbox can be told to refuse the next message.
type inbox struct {
	*linktest.Inbox
	refusal atomic.Pointer[error]
}

func (i *inbox) Accept(_ context.Context, m channel.Message) error {
	i.Taken <- m
	if err := i.refusal.Swap(nil); err != nil {
		return *err
	}
	return nil
}
