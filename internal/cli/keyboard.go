package cli

import (
	"bufio"
	"context"
	"errors"
	"io"
	"strings"
	"sync"

	"chela/internal/texts"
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
	scanner := bufio.NewScanner(fromUTF16(from))
	scanner.Buffer(nil, maxMessageBytes)
	for scanner.Scan() {
		line := texts.Guess(scanner.Bytes())
		if strings.ContainsRune(line, 0) && !isTerminal(from) {
			return usageError("standard input is binary data, not text")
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

// fromUTF16 converts what Windows tools pipe. The other encodings can be told line by line.
func fromUTF16(r io.Reader) io.Reader {
	in := bufio.NewReader(r)
	_, _ = in.Peek(1) // the next read meets the same error
	if start, _ := in.Peek(in.Buffered()); texts.IsUTF16(start) {
		return texts.Detect(start).NewDecoder().Reader(in)
	}
	return in
}
