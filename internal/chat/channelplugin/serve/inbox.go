package serve

import (
	"context"
	"log/slog"

	"github.com/sourcegraph/jsonrpc2"

	"chela/internal/chat/channel"
	"chela/internal/chat/channelplugin/protocol"
)

// inbox is the channel.Inbox that forwards to chela.
type inbox struct {
	conn     *jsonrpc2.Conn
	commands []channel.Command
}

func (i inbox) Accept(ctx context.Context, m channel.Message) error {
	return i.conn.Call(ctx, protocol.Message, m, nil)
}

func (i inbox) ChatMoved(ctx context.Context, oldID, newID string) error {
	return i.conn.Call(ctx, protocol.ChatMoved, protocol.Move{From: oldID, To: newID}, nil)
}

func (i inbox) Cursors(ctx context.Context, limit int) (cursors []channel.Cursor, err error) {
	err = i.conn.Call(ctx, protocol.Cursors, protocol.CursorsParams{Limit: limit}, &cursors)
	return cursors, err
}

func (i inbox) Commands() []channel.Command { return i.commands }

func (i inbox) Alive() { notify(i.conn, protocol.Alive, empty{}) }

func (i inbox) Log(message string, args ...any) {
	fields := map[string]string{}
	for _, attr := range slog.Group("", args...).Value.Group() {
		fields[attr.Key] = attr.Value.String()
	}
	notify(i.conn, protocol.Log, protocol.LogParams{Message: message, Fields: fields})
}

func notify(conn *jsonrpc2.Conn, method string, params any) {
	_ = conn.Notify(context.Background(), method, params) // it fails only if chela has gone, which ends the program
}
