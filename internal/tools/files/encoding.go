package files

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"chela/internal/base/texts"
)

// sampleBytes is how much of a file's start shows whether it is binary, and how its lines end.
const sampleBytes = 64 << 10

const (
	encodingProperty = `"encoding":{"type":"string"}`
	encodingAdvice   = "call again with encoding set to the file's own, such as windows-1252, windows-1251, gbk or shift_jis"
	utf16Advice      = "If it is UTF-16 with no byte-order mark, set encoding to utf-16le or utf-16be."
)

// format is how a file stores its text. The encoding is the one that a byte-order mark declares, or else the one
// that the call names, or else UTF-8. It is never guessed.
type format struct {
	mark  string            // the byte-order mark
	codec encoding.Encoding // for what follows the mark; nil for UTF-8
	named bool              // the call named an encoding

	binary bool
	bareCR bool // lines end in CR alone
	crlf   bool // most lines end in CRLF
}

// namedFormat parses a call's encoding argument, which is a label of the WHATWG Encoding Standard or "".
func namedFormat(label string) (format, error) {
	if strings.TrimSpace(label) == "" {
		return format{}, nil
	}
	// Models also write labels as Python does: euc_jp, latin-1.
	for _, spelling := range []string{label, strings.ReplaceAll(label, "_", "-"), strings.ReplaceAll(label, "-", "")} {
		if codec, err := htmlindex.Get(spelling); err == nil && codec != encoding.Replacement {
			return format{named: true}.withCodec(codec), nil
		}
	}
	return format{}, fmt.Errorf("the encoding %q is not known; use a name such as utf-8, utf-16le, windows-1252, windows-1251, gbk, big5, shift_jis or euc-kr",
		texts.Line(label, 40))
}

func (f format) withCodec(codec encoding.Encoding) format {
	if f.codec = codec; codec == unicode.UTF8 {
		f.codec = nil
	}
	return f
}

// detect completes the format from the first bytes of a file.
func (f format) detect(sample []byte) format {
	if mark, codec := texts.ByteOrderMark(sample); mark != "" {
		f.mark = mark
		f = f.withCodec(codec)
	}
	if f.codec != nil {
		sample = []byte(f.lossy(sample))
	}
	lf := bytes.Count(sample, []byte("\n"))
	f.binary = bytes.IndexByte(sample, 0) >= 0
	f.bareCR = lf == 0 && bytes.IndexByte(bytes.TrimSuffix(sample, []byte("\r")), '\r') >= 0
	f.crlf = 2*bytes.Count(sample, []byte("\r\n")) > lf
	return f
}

// withMark adds a byte-order mark if the format is UTF-16, because few programs can read such a file without one.
func (f format) withMark() format {
	if strings.HasPrefix(f.name(), "utf-16") {
		f.mark, _ = f.codec.NewEncoder().String("\uFEFF") // cannot fail, because UTF-16 can encode the mark
	}
	return f
}

func (f format) name() string {
	if f.codec == nil {
		return "utf-8"
	}
	name, _ := htmlindex.Name(f.codec) // cannot fail, because htmlindex also knows both byte orders of UTF-16
	return name
}

// lossy returns the text of a file, damaged or not.
func (f format) lossy(data []byte) string {
	if data = data[len(f.mark):]; f.codec != nil {
		data, _ = f.codec.NewDecoder().Bytes(data) // these decoders replace what they cannot read
	}
	return string(data)
}

// decode returns the text of a file that is to be changed. It fails unless encoding that text gives
// the same bytes again, since anything added would otherwise mix two encodings.
func (f format) decode(data []byte) (string, error) {
	text := f.lossy(data)
	if f.codec == nil {
		if !utf8.ValidString(text) {
			return "", errNotUTF8
		}
		return text, nil
	}
	if f.mark == "" && f.contradicts(data) {
		return "", fmt.Errorf("it is in UTF-8, not %s; leave encoding out", f.name())
	}
	if again, err := f.encode(text); err != nil || !bytes.Equal(again, data[len(f.mark):]) {
		return "", fmt.Errorf("some of its bytes are not %s, or would change when saved; name its real encoding, or convert it with exec and iconv", f.name())
	}
	return text, nil
}

// contradicts reports whether data, which has no byte-order mark, is UTF-8 that the format would read
// as other text. In UTF-16, a space or a line end has a NUL byte.
func (f format) contradicts(data []byte) bool {
	if strings.HasPrefix(f.name(), "utf-16") {
		return len(data) > 0 && utf8.Valid(data) && bytes.IndexByte(data, 0) < 0
	}
	return utf8.Valid(data) && utf8.RuneCount(data) < len(data)
}

var (
	errNotUTF8 = errors.New("it is not in UTF-8; " + encodingAdvice)
	errBinary  = errors.New("it is a binary file; use exec with a program that understands it, or set encoding if it is utf-16le or utf-16be")
)

// encode returns text as it is stored after the mark.
func (f format) encode(text string) ([]byte, error) {
	if f.codec == nil {
		return []byte(text), nil
	}
	data, n, err := transform.Bytes(f.codec.NewEncoder(), []byte(text))
	if err != nil {
		r, _ := utf8.DecodeRuneInString(text[n:])
		return nil, fmt.Errorf("%s cannot hold %q; leave that character out, or convert the file to UTF-8 first", f.name(), r)
	}
	return data, nil
}

// encodeFile returns the bytes of a whole file that holds text.
func (f format) encodeFile(text string) ([]byte, error) {
	data, err := f.encode(text)
	return append([]byte(f.mark), data...), err
}

// withLineEnds gives text the line ends of the file.
func (f format) withLineEnds(text string) string {
	switch {
	case f.bareCR:
		return strings.ReplaceAll(toLF(text), "\n", "\r")
	case f.crlf:
		return strings.ReplaceAll(toLF(text), "\n", "\r\n")
	}
	return text
}

// lineEnd is the byte that ends a line of the decoded text.
func (f format) lineEnd() byte {
	if f.bareCR {
		return '\r'
	}
	return '\n'
}

// reader decodes a file. in must be at the start of the file. UTF-8 is passed through unchecked.
func (f format) reader(in *bufio.Reader) io.Reader {
	_, _ = in.Discard(len(f.mark)) // it was in the sample
	if f.codec == nil {
		return in
	}
	return transform.NewReader(in, f.codec.NewDecoder())
}

// damaged reports whether text, which came from reader, had bytes that are invalid in the format's encoding.
func (f format) damaged(text []byte) bool {
	if f.codec == nil {
		return !utf8.Valid(text)
	}
	return bytes.Contains(text, []byte("\uFFFD"))
}

// startsAsUTF8 reports whether sample is UTF-8. It ignores a last character that the end of a full sample may have
// cut in half.
func startsAsUTF8(sample []byte) bool {
	return utf8.ValidString(texts.Head(string(sample), sampleBytes-1))
}

func trimLineEnd(raw []byte) []byte {
	return bytes.TrimSuffix(bytes.TrimSuffix(raw, []byte("\n")), []byte("\r"))
}

func toLF(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }
