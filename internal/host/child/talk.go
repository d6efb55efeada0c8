package child

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"
)

// JSONLines reads what a helper says, one message a line.
type JSONLines struct {
	in    *bufio.Reader
	limit int
}

// ErrTooLong ends the reading of a helper whose line is over the limit.
var ErrTooLong = errors.New("it wrote a message longer than the limit")

// NewJSONLines takes lines of up to limit bytes.
func NewJSONLines(from io.Reader, limit int) JSONLines {
	return JSONLines{bufio.NewReaderSize(from, 64<<10), limit}
}

// Next returns the next line that is JSON. Programs and their launchers print banners and logs among them.
func (l JSONLines) Next() ([]byte, error) {
	var line []byte
	for {
		part, err := l.in.ReadSlice('\n')
		if line = append(line, part...); len(line) > l.limit {
			return nil, fmt.Errorf("%w of %d MiB", ErrTooLong, l.limit>>20)
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		if text := bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\uFEFF"))); json.Valid(text) {
			return text, nil
		}
		if err != nil {
			return nil, err
		}
		line = line[:0]
	}
}

// IfStuck calls cut if a request outlasts ctx by grace, as one does that is being written to a
// program that has stopped reading. The function that it returns says that the request is over.
func IfStuck(ctx context.Context, grace time.Duration, abort func()) (finished func()) {
	ended := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		if !closedWithin(ended, grace) {
			abort()
		}
	})
	return func() {
		stop()
		close(ended)
	}
}
