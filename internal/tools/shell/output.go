package shell

import (
	"bytes"
	"io"
	"os"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"chela/internal/base/secret"
	"chela/internal/base/texts"
	"chela/internal/core/tool"
	"chela/internal/tools/toolkit"
)

// headTail keeps the start and the end of a stream.
type headTail struct {
	keep       int
	head, tail []byte
	total      int64
}

func (h *headTail) add(p []byte) {
	h.total += int64(len(p))
	n := min(h.keep-len(h.head), len(p))
	h.head, h.tail = append(h.head, p[:n]...), append(h.tail, p[n:]...)
	if len(h.tail) > 2*h.keep {
		h.tail = append(h.tail[:0], h.tail[len(h.tail)-h.keep:]...)
	}
}

// output is what a command prints, with secrets masked, in constant memory.
type output struct {
	progress atomic.Int64 // odd during a write
	secrets  *secret.Set

	mu            sync.Mutex
	masker        toolkit.Masker
	whole, unread headTail
	spillDir      string
	spill         *toolkit.Spill // created before whole drops any output, or when a view is truncated
	lastWrite     time.Time
	closed        bool
	fromTerminal  bool
}

// writerFunc lets the masker write to the output's buffers. The caller already holds the lock.
type writerFunc func([]byte)

func (f writerFunc) Write(p []byte) (int, error) {
	f(p)
	return len(p), nil
}

func newOutput(spec launch) *output {
	keep := max(toolkit.LimitsFor(spec.place, tool.Call{}).Bytes, 1<<10)
	o := &output{secrets: spec.secrets, whole: headTail{keep: keep}, unread: headTail{keep: keep}, spillDir: spec.place.SpillDir, fromTerminal: spec.pty}
	o.masker = toolkit.Masker{Secrets: spec.secrets, Out: writerFunc(o.record)}
	return o
}

func (o *output) Write(p []byte) (int, error) {
	o.progress.Add(1)
	defer o.progress.Add(1)
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed {
		return 0, os.ErrClosed
	}
	o.lastWrite = time.Now()
	return o.masker.Write(p)
}

func (o *output) record(p []byte) {
	if o.spill != nil || o.whole.total+int64(len(p)) > 2*int64(o.whole.keep) {
		o.save().Add(p)
	}
	o.whole.add(p)
	o.unread.add(p)
}

func (o *output) save() *toolkit.Spill {
	if o.spill == nil {
		o.spill = toolkit.NewSpill(o.spillDir)
		o.spill.Add(o.whole.head)
		o.spill.Add(o.whole.tail)
		if o.closed {
			o.spill.Close()
		}
	}
	return o.spill
}

// flush records the output that the masker holds. It holds back a line that is still being written, because that may
// end in half a secret. The masker cannot fail, because record accepts every write.
func (o *output) flush(finished bool) {
	switch {
	case o.closed:
	case finished || time.Since(o.lastWrite) > quietTime/2:
		_ = o.masker.Flush()
	default:
		_ = o.masker.FlushLines()
	}
}

func (o *output) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.flush(true)
	o.closed, o.masker = true, toolkit.Masker{}
	if o.spill != nil {
		o.spill.Close()
	}
}

func (o *output) hasUnread() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.flush(false)
	return o.unread.total > 0
}

// view returns the output since the last view, or all of it, and the file that holds what was cut.
func (o *output) view(all, finished bool, limits toolkit.Limits) (text, file string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.flush(finished)
	w := o.unread
	if o.unread = (headTail{keep: w.keep}); all {
		w = o.whole
	}
	head, tail := string(w.head), string(w.tail)
	if looksBinary(w.head) {
		limits.Bytes = min(limits.Bytes, 2000)
	}
	if w.total == int64(len(head)+len(tail)) {
		if text = o.clean(head + tail); limits.Fits(text) {
			return text, ""
		}
		return limits.Cut(text, o.save().Hint()), o.spill.Path
	}
	head, tail = texts.Head(head, len(head)-utf8.UTFMax), texts.Tail(tail, len(tail)-utf8.UTFMax)
	gap := w.total - int64(len(head)+len(tail))
	return limits.Join(o.clean(head), o.clean(tail), gap, o.save().Hint()), o.spill.Path
}

// last returns about the last n bytes of the output, and leaves them unread.
func (o *output) last(n int) string {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.flush(false)
	text := string(o.whole.tail)
	if o.whole.total == int64(len(o.whole.head)+len(text)) {
		text = string(o.whole.head) + text
	}
	if text = o.clean(texts.Tail(text, len(text)-min(int(o.whole.total)-len(text), utf8.UTFMax))); len(text) > n {
		return "[...]\n" + texts.Tail(text, n)
	}
	return text
}

// clean makes output fit for a model. Colour codes inside a secret hide it from the first masking, so it is masked again.
func (o *output) clean(text string) string {
	if o.fromTerminal {
		text = overtyped(text)
	}
	return o.secrets.Mask(readable(text))
}

// open returns the output from its start, as far as it was kept.
func (o *output) open() (io.ReadCloser, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.flush(false)
	if o.spill != nil && o.spill.Path != "" {
		return os.Open(o.spill.Path)
	}
	text := string(o.whole.head)
	if o.whole.total == int64(len(text)+len(o.whole.tail)) {
		text += string(o.whole.tail)
	}
	return io.NopCloser(strings.NewReader(text)), nil
}

// looksBinary reports whether data is binary. Text that contains NULs, such as UTF-16 or the output of find -print0,
// does not count as binary.
func looksBinary(data []byte) bool {
	nuls := bytes.Count(data, []byte{0})
	return nuls > len(data)*3/5 || (nuls > 0 && len(bytes.ToValidUTF8(data, nil)) < len(data)*9/10)
}

var escapes = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(\x07|\x1b\\)|[()][0-9A-B]|[=>78M])`)
})

// readable turns terminal output or binary data into plain UTF-8.
func readable(text string) string {
	if !utf8.ValidString(text) && !looksBinary([]byte(text)) {
		text = texts.DecodeLossy([]byte(text))
	}
	if strings.Contains(text, "\x1b") {
		text = escapes().ReplaceAllString(text, "")
	}
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\x00", "␀").Replace(text)
	return texts.Printable(strings.ToValidUTF8(text, "\uFFFD"))
}
