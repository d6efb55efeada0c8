package cli

import (
	"bufio"
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"chela/internal/base/texts"
)

// keyboard is standard input, line by line.
type keyboard struct {
	// lines starts the reading, which is then ahead by one line. A read from a terminal cannot be
	// cancelled, so the goroutine may last until the process ends.
	lines func() <-chan string
	close func()
	err   error // set before the lines end
}

func (sys *System) newKeyboard(ctx context.Context) *keyboard {
	ctx, cancel := context.WithCancel(ctx)
	k := &keyboard{close: cancel}
	k.lines = sync.OnceValue(func() <-chan string {
		lines := make(chan string)
		go func() {
			defer close(lines)
			k.err = readLines(ctx, sys.Stdin, lines)
		}()
		return lines
	})
	return k
}

func readLines(ctx context.Context, from io.Reader, to chan<- string) error {
	scanner := bufio.NewScanner(unmarked(from))
	scanner.Buffer(nil, maxMessageBytes)
	for scanner.Scan() {
		line := scanner.Text()
		switch {
		case isTerminal(from): // the user sees what they type, and a stray byte must not end the chat
			line = texts.DecodeLossy(scanner.Bytes())
		case strings.ContainsRune(line, 0):
			return usageError("standard input is binary data, or UTF-16 with no byte-order mark; send UTF-8")
		case !utf8.ValidString(line):
			return usageError("standard input: %w", texts.ErrEncoding)
		}
		select {
		case to <- line:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if errors.Is(scanner.Err(), bufio.ErrTooLong) {
		return usageError("a line of standard input: %w", tooLarge(maxMessageBytes))
	}
	return scanner.Err()
}

// unmarked decodes a stream that may start with a byte-order mark, as Windows tools pipe. Any other
// is left alone, since looking for a mark would hold back a first line of under three bytes.
func unmarked(r io.Reader) io.Reader {
	in := bufio.NewReader(r)
	if first, _ := in.Peek(1); len(first) == 1 && first[0] >= 0xef { // the next read meets the same error
		return transform.NewReader(in, unicode.BOMOverride(transform.Nop))
	}
	return in
}
