package linktest

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"chela/internal/chat/channel"
)

// Inbox is a channel.Inbox that keeps what it is given.
type Inbox struct {
	Taken chan channel.Message
	Logs  chan string
	Moves chan [2]string // the old id and the new
	Menu  []channel.Command
	Marks []channel.Cursor
	// Gate, if set, is what each Accept waits for and returns.
	Gate chan error

	Signs atomic.Int64 // how often Alive has been called
}

// NewInbox makes an empty Inbox.
func NewInbox() *Inbox {
	return &Inbox{
		Taken: make(chan channel.Message, 1000), Logs: make(chan string, 1000), Moves: make(chan [2]string, 1000),
		Menu: []channel.Command{{Name: "model", Description: "Choose a model", TakesArgs: true}, {Name: "new"}},
	}
}

// Start calls Receive in the background, until the test ends at the latest.
func (i *Inbox) Start(t testing.TB, adapter channel.Adapter) <-chan error {
	ended := make(chan error, 1)
	var running sync.WaitGroup
	running.Go(func() { ended <- adapter.Receive(t.Context(), i) })
	t.Cleanup(running.Wait)
	return ended
}

// Accept implements channel.Inbox.
func (i *Inbox) Accept(ctx context.Context, m channel.Message) error {
	i.Taken <- m
	if i.Gate == nil {
		return nil
	}
	select {
	case err := <-i.Gate:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// ChatMoved implements channel.Inbox.
func (i *Inbox) ChatMoved(_ context.Context, oldID, newID string) error {
	i.Moves <- [2]string{oldID, newID}
	return nil
}

// Alive implements channel.Inbox.
func (i *Inbox) Alive() { i.Signs.Add(1) }

// Log implements channel.Inbox.
func (i *Inbox) Log(message string, args ...any) { i.Logs <- fmt.Sprint(message, args) }

// Cursors implements channel.Inbox.
func (i *Inbox) Cursors(_ context.Context, limit int) ([]channel.Cursor, error) {
	return i.Marks[:min(limit, len(i.Marks))], nil
}

// Commands implements channel.Inbox.
func (i *Inbox) Commands() []channel.Command { return i.Menu }

// OversizedMenu has more commands, a longer name and longer descriptions than any platform takes.
func OversizedMenu() []channel.Command {
	menu := []channel.Command{{Name: strings.Repeat("a", 33)}}
	for n := range 120 {
		menu = append(menu, channel.Command{Name: fmt.Sprint("c", n), Description: strings.Repeat("d", 3*n)})
	}
	return menu
}
