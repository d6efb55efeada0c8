package mcp

import (
	"context"
	"io"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"chela/internal/host/child"
)

// pipes is the transport to a program.
type pipes struct{ process *child.Process }

func (p pipes) Connect(ctx context.Context) (sdk.Connection, error) {
	inner := sdk.IOTransport{Reader: io.NopCloser(newMessages(p.process)), Writer: p.process, MaxLineLength: -1}
	conn, err := inner.Connect(ctx)
	return trackedConnection{conn}, err
}

// trackedConnection records in a request's delivery that its message was written completely.
type trackedConnection struct{ sdk.Connection }

func (r trackedConnection) Write(ctx context.Context, message jsonrpc.Message) error {
	err := r.Connection.Write(ctx, message)
	if err == nil {
		deliveryOf(ctx).received.Store(true)
	}
	return err
}

// messages passes on only the lines that are JSON-RPC messages. Any other line would end the SDK's session.
type messages struct {
	lines   child.JSONLines
	pending []byte
}

func newMessages(from io.Reader) *messages {
	return &messages{lines: child.NewJSONLines(from, maxMessage)}
}

func (m *messages) Read(p []byte) (int, error) {
	for len(m.pending) == 0 {
		line, err := m.lines.Next()
		if err != nil {
			return 0, err
		}
		if isMessage(line) {
			line = append(line, '\n')
			m.pending = line
		}
	}
	n := copy(p, m.pending)
	m.pending = m.pending[n:]
	return n, nil
}

func isMessage(line []byte) bool {
	return gjson.GetBytes(line, "jsonrpc").Exists() || gjson.GetBytes(line, "0.jsonrpc").Exists()
}
