package lsp

import (
	"bufio"
	"fmt"
	"io"

	"github.com/sourcegraph/jsonrpc2"

	"chela/internal/host/child"
)

const maxMessage = 64 << 20

// limitedStream wraps a server's pipes and stops reading a message that is over the limit. The JSON-RPC library
// would buffer a message or a header of any length.
type limitedStream struct {
	jsonrpc2.VSCodeObjectCodec
	io.ReadWriteCloser
	room    int // left for the message that is being read
	tooLong func(error)
}

func newStream(pipes io.ReadWriteCloser, tooLong func(error)) jsonrpc2.ObjectStream {
	l := &limitedStream{ReadWriteCloser: pipes, tooLong: tooLong}
	return jsonrpc2.NewBufferedStream(l, l)
}

func (l *limitedStream) ReadObject(from *bufio.Reader, v any) error {
	l.room = maxMessage
	return l.VSCodeObjectCodec.ReadObject(from, v)
}

func (l *limitedStream) Read(p []byte) (int, error) {
	if l.room <= 0 {
		err := fmt.Errorf("%w of %d MiB, and starts again at the next call", child.ErrTooLong, maxMessage>>20)
		l.tooLong(err)
		return 0, err
	}
	n, err := l.ReadWriteCloser.Read(p)
	l.room -= n
	return n, err
}
