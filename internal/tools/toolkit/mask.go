package toolkit

import (
	"bytes"
	"io"

	"chela/internal/base/secret"
)

// lookBack is the length of the longest secret that is still found when it is split between writes.
const lookBack = 8 << 10

// Masker hides secrets in a stream, wherever the pieces of the stream break.
type Masker struct {
	Secrets *secret.Set
	Out     io.Writer
	held    []byte
}

// Write passes on all but the latest bytes, which may be the start of a secret.
func (m *Masker) Write(p []byte) (int, error) {
	m.held = append(m.held, p...)
	if len(m.held) < 4*lookBack {
		return len(p), nil
	}
	return len(p), m.release(func(masked []byte) int { return max(len(masked)-lookBack, 0) })
}

// Flush passes on everything.
func (m *Masker) Flush() error {
	return m.release(func(masked []byte) int { return len(masked) })
}

// FlushLines passes on everything but an unfinished last line.
func (m *Masker) FlushLines() error {
	return m.release(func(masked []byte) int { return bytes.LastIndexAny(masked, "\r\n") + 1 })
}

func (m *Masker) release(upTo func(masked []byte) int) error {
	if m.Secrets != nil {
		m.held = append(m.held[:0], m.Secrets.Mask(string(m.held))...)
	}
	n := upTo(m.held)
	_, err := m.Out.Write(m.held[:n])
	m.held = append(m.held[:0], m.held[n:]...)
	return err
}

// MaskReader returns the content of in with secrets hidden.
func MaskReader(in io.Reader, secrets *secret.Set) io.Reader {
	r := &maskReader{in: in}
	r.masker = Masker{Secrets: secrets, Out: &r.ready}
	return r
}

type maskReader struct {
	in     io.Reader
	masker Masker
	ready  bytes.Buffer
	err    error
}

func (r *maskReader) Read(p []byte) (int, error) {
	for r.ready.Len() == 0 && len(p) > 0 {
		if r.err != nil {
			return 0, r.err
		}
		var n int
		n, r.err = r.in.Read(p)
		_, _ = r.masker.Write(p[:n]) // a bytes.Buffer takes every write
		if r.err != nil {
			_ = r.masker.Flush()
		}
	}
	return r.ready.Read(p)
}
