package files

import (
	"bufio"
	"errors"
	"fmt"

	"chela/internal/base/texts"
)

const (
	shownLineBytes = 400
	// A line over maxLineBytes is searched in pieces. They overlap, so that a match of up to
	// overlapBytes is found wherever it lies.
	maxLineBytes = 8 << 20
	overlapBytes = 64 << 10
)

// line is a line that grep has searched. Its positions count bytes of the text as read shows it, which is decoded
// and has its secrets masked.
type line struct {
	matched, damaged bool
	part             []byte // all of a short line; of a long one, the part around its match or its start
	from, length     int    // the offset of part in the line, and the length of the line
}

// String returns the line. If only a part is shown, it adds the column to give to read.
func (l line) String() string {
	if len(l.part) == l.length {
		return string(l.part)
	}
	return fmt.Sprintf("%s [from column %d of %d]", l.part, l.from+1, l.length)
}

// nextLine reads and searches one line, which stays valid until the next call. It returns an error only when there
// is no line.
func (s *search) nextLine(in *bufio.Reader, f format) (line, error) {
	raw, err := in.ReadSlice(f.lineEnd())
	if len(raw) == 0 {
		return line{}, err
	}
	if text := trimLineEnd(raw); len(text) <= shownLineBytes {
		return line{matched: s.matcher.match(text), damaged: f.damaged(text), part: text, length: len(text)}, nil
	}
	var l line
	offset := 0
	for s.long = append(s.long[:0], raw...); errors.Is(err, bufio.ErrBufferFull); s.long = append(s.long, raw...) {
		if len(s.long) >= maxLineBytes {
			// The last bytes wait for the next piece, as they may be half a secret or half a character.
			masked := s.secrets.Mask(string(s.long))
			piece := texts.Head(masked, len(masked)-overlapBytes)
			s.searchPiece(&l, f, []byte(piece), offset, false)
			done := len(texts.Head(piece, len(piece)-overlapBytes))
			offset, s.long = offset+done, append(s.long[:0], masked[done:]...)
		}
		raw, err = in.ReadSlice(f.lineEnd())
	}
	s.searchPiece(&l, f, trimLineEnd(s.long), offset, true)
	return l, nil
}

// searchPiece searches one piece of a long line, starting at offset, and records the result in l.
func (s *search) searchPiece(l *line, f format, piece []byte, offset int, last bool) {
	at := -1
	if !l.matched {
		at = s.matcher.find(piece, offset == 0, last)
	}
	l.matched, l.damaged = l.matched || at >= 0, l.damaged || f.damaged(piece)
	if !l.matched && last && s.Context == 0 {
		return // it is not shown
	}
	masked := s.secrets.Mask(string(piece))
	l.length = offset + len(masked)
	if at >= 0 || offset == 0 {
		before := min(len(s.secrets.Mask(string(piece[:max(at, 0)]))), len(masked))
		from := len(texts.Head(masked, before-shownLineBytes/4))
		l.part, l.from = []byte(texts.Head(masked[from:], shownLineBytes)), offset+from
	}
}
