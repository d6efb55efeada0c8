package files

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"chela/internal/base/texts"
)

// appendTo adds text in the file's own encoding and line ends. It writes in append mode, so that
// what other programs add at the same moment survives too.
func appendTo(ctx context.Context, path string, file *os.File, named format, text string) error {
	data, err := addition(ctx, file, named, text)
	if err != nil {
		return err
	}
	end, info, err := openRegular(path, os.O_WRONLY|os.O_APPEND)
	if err != nil {
		return err
	}
	defer end.Close()
	if _, err := end.Write(data); err != nil {
		return errors.Join(err, file.Truncate(info.Size()))
	}
	return end.Sync()
}

// addition returns the bytes to append for text. It first checks that the whole file is in the expected encoding.
func addition(ctx context.Context, file *os.File, named format, text string) ([]byte, error) {
	in := bufio.NewReaderSize(file, sampleBytes)
	sample, err := in.Peek(sampleBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	f := named.detect(sample)
	switch {
	case len(sample) == 0:
		return named.withMark().encodeFile(text)
	case f.binary:
		return nil, errBinary
	case f.codec == nil:
		err = checkUTF8(ctx, in)
	default:
		err = checkWhole(in, f)
	}
	if err != nil {
		return nil, err
	}
	return f.encode(f.withLineEnds(text))
}

func checkUTF8(ctx context.Context, in io.Reader) error {
	for text := texts.NewReader(in); ctx.Err() == nil; {
		switch _, err := io.CopyN(io.Discard, text, 1<<20); {
		case errors.Is(err, io.EOF):
			return nil
		case errors.Is(err, texts.ErrEncoding):
			return errNotUTF8
		case err != nil:
			return err
		}
	}
	return ctx.Err()
}

func checkWhole(in io.Reader, f format) error {
	data, err := io.ReadAll(io.LimitReader(in, maxEditBytes+1))
	switch {
	case err != nil:
		return err
	case len(data) > maxEditBytes && f.mark != "": // the byte-order mark is enough to identify the encoding
		return nil
	case len(data) > maxEditBytes:
		return fmt.Errorf("a file in %s may have up to %d MiB; use exec with iconv", f.name(), maxEditBytes>>20)
	}
	_, err = f.decode(data)
	return err
}
