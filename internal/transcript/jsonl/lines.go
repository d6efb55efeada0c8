package jsonl

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"unicode/utf8"

	"chela/internal/texts"
)

// decode gives a file's lines as UTF-8, whatever they end in. Only a file in another encoding is held in memory.
func decode(from io.ReadSeeker) (Lines, error) {
	plain, err := isUTF8(from)
	if err != nil {
		return nil, err
	}
	if !plain {
		_, seekErr := from.Seek(0, io.SeekStart)
		data, err := io.ReadAll(from)
		if err = cmp.Or(seekErr, err); err != nil {
			return nil, err
		}
		from = strings.NewReader(texts.Guess(data))
	}
	return func(each func(string) error) error {
		return rawLines(from, func(raw string) error {
			raw = strings.TrimSuffix(strings.TrimSuffix(raw, "\n"), "\r")
			for line := range strings.SplitSeq(strings.ToValidUTF8(raw, "\uFFFD"), "\r") {
				if err := each(line); err != nil {
					return err
				}
			}
			return nil
		})
	}, nil
}

// isUTF8 goes by the whole lines alone, so that a few cut characters cannot make a file of UTF-8
// look like one in an older encoding.
func isUTF8(from io.ReadSeeker) (bool, error) {
	if start, _ := bufio.NewReader(from).Peek(512); texts.IsUTF16(start) { // it may be shorter
		return false, nil
	}
	plain := true
	err := rawLines(from, func(raw string) error {
		plain = plain && (utf8.ValidString(raw) || !json.Valid([]byte(raw)))
		return nil
	})
	return plain, err
}

// rawLines reads from the start, and parts lines at LF.
func rawLines(from io.ReadSeeker, each func(string) error) error {
	if _, err := from.Seek(0, io.SeekStart); err != nil {
		return err
	}
	for in := bufio.NewReaderSize(from, 64<<10); ; {
		raw, err := in.ReadString('\n')
		if errors.Is(err, io.EOF) {
			return each(raw)
		}
		if err == nil {
			err = each(raw)
		}
		if err != nil {
			return err
		}
	}
}
