package mcp

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"chela/internal/child"
)

// pipes is the transport to a program.
type pipes struct{ process *child.Process }

func (p pipes) Connect(ctx context.Context) (sdk.Connection, error) {
	inner := sdk.IOTransport{Reader: io.NopCloser(newMessages(p.process)), Writer: p.process, MaxLineLength: -1}
	conn, err := inner.Connect(ctx)
	return receipted{conn}, err
}

// receipted notes the messages that were written whole.
type receipted struct{ sdk.Connection }

func (r receipted) Write(ctx context.Context, message jsonrpc.Message) error {
	err := r.Connection.Write(ctx, message)
	if err == nil {
		receiptOf(ctx).taken.Store(true)
	}
	return err
}

// messages passes on the lines that are JSON-RPC. Servers and their launchers print banners and
// logs among them, any of which would end the SDK's session.
type messages struct {
	lines   *bufio.Reader
	pending []byte
}

func newMessages(from io.Reader) *messages {
	return &messages{lines: bufio.NewReaderSize(from, 64<<10)}
}

func (m *messages) Read(p []byte) (int, error) {
	for len(m.pending) == 0 {
		line, err := m.line()
		if line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\uFEFF"))); isMessage(line) {
			line = append(line, '\n')
			m.pending = line
		} else if err != nil {
			return 0, err
		}
	}
	n := copy(p, m.pending)
	m.pending = m.pending[n:]
	return n, nil
}

func (m *messages) line() (line []byte, err error) {
	for {
		part, err := m.lines.ReadSlice('\n')
		if line = append(line, part...); len(line) > maxMessage {
			return nil, fmt.Errorf("it sent a message over the limit of %d MiB", maxMessage>>20)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return line, err
		}
	}
}

func isMessage(line []byte) bool {
	return json.Valid(line) && (gjson.GetBytes(line, "jsonrpc").Exists() || gjson.GetBytes(line, "0.jsonrpc").Exists())
}
