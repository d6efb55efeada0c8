package channeltest

import (
	"context"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"chela/internal/chat/channel"
)

const patience = 30 * time.Second

// Rig is an adapter that is connected to a fake, and the inbox that it fills.
type Rig struct {
	*testing.T
	Fake    Fake
	Adapter channel.Adapter

	taken   chan channel.Message
	refusal atomic.Pointer[error]
	alive   atomic.Bool
	ended   chan error
	stop    func()
}

// Connect makes an adapter for fake, and has it receive until the test ends.
func Connect(t *testing.T, factory channel.Factory, fake Fake) *Rig {
	t.Helper()
	client := &http.Client{Transport: &http.Transport{}}
	t.Cleanup(client.CloseIdleConnections)
	adapter, err := factory(fake.Account(), client)
	r := &Rig{T: t, Fake: fake, Adapter: adapter, taken: make(chan channel.Message, 100)}
	r.must(err)
	r.receive()
	return r
}

func (r *Rig) receive() {
	r.Helper()
	ctx, cancel := context.WithCancel(r.Context())
	ended := make(chan error, 1)
	r.alive.Store(false)
	go func() {
		defer close(ended)
		ended <- r.Adapter.Receive(ctx, inbox{r})
	}()
	r.ended, r.stop = ended, cancel
	r.Cleanup(func() {
		cancel()
		<-ended
	})
	r.until("a sign of life", func() bool { return r.alive.Load() && r.Fake.Connections() > 0 || len(ended) > 0 })
	if len(ended) > 0 {
		r.Fatalf("Receive ended: %v", <-ended)
	}
}

// Next waits for the next message that the adapter hands over.
func (r *Rig) Next() channel.Message {
	r.Helper()
	r.until("a message", func() bool { return len(r.taken) > 0 })
	return <-r.taken
}

// end waits for Receive to return, and for its connection to be gone.
func (r *Rig) end() error {
	r.Helper()
	r.until("Receive to return", func() bool { return len(r.ended) > 0 })
	r.until("the connection to close", func() bool { return r.Fake.Connections() == 0 })
	return <-r.ended
}

func (r *Rig) until(what string, done func() bool) {
	r.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("waited in vain for %s", what)
		}
	}
}

func (r *Rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

type inbox struct{ *Rig }

func (i inbox) Accept(_ context.Context, m channel.Message) error {
	i.taken <- m
	if err := i.refusal.Swap(nil); err != nil {
		return *err
	}
	return nil
}

func (i inbox) Alive()                          { i.alive.Store(true) }
func (i inbox) Log(message string, args ...any) { i.T.Log(message, args) }

func (inbox) ChatMoved(context.Context, string, string) error        { return nil }
func (inbox) Cursors(context.Context, int) ([]channel.Cursor, error) { return nil, nil }

func (i inbox) Commands() []channel.Command {
	return []channel.Command{{Name: "model", Description: "Choose a model", TakesArgs: true}, {Name: "new", Description: "Start afresh"}}
}
