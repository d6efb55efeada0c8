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
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"chela/internal/texts"
)

// sampleBytes is how much of a file's start tells its kind.
const sampleBytes = 64 << 10

// format is how a file stores its text.
type format struct {
	mark   int               // length of the byte-order mark
	codec  encoding.Encoding // for what follows the mark; nil for UTF-8
	binary bool
	ascii  bool // the sample gave no clue to the encoding
	bareCR bool // lines end in CR alone
}

func detect(sample []byte) format {
	var f format
	if len(sample) >= sampleBytes { // a character that the sample cuts in two must not count as damage
		for back := 1; back < utf8.UTFMax && sample[len(sample)-1] >= utf8.RuneSelf && !utf8.Valid(sample); back++ {
			sample = sample[:len(sample)-1]
		}
	}
	switch found := texts.Detect(sample); {
	case bytes.HasPrefix(sample, []byte("\xff\xfe")):
		f.mark, f.codec = 2, unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case bytes.HasPrefix(sample, []byte("\xfe\xff")):
		f.mark, f.codec = 2, unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	case found == unicode.UTF8BOM:
		f.mark = 3
	case found == unicode.UTF8:
		f.ascii = utf8.RuneCount(sample) == len(sample)
	default:
		f.codec = found
	}
	if f.codec != nil {
		sample = []byte(f.decode(sample[:min(len(sample), 8<<10)]))
	}
	f.binary = bytes.IndexByte(sample, 0) >= 0
	f.bareCR = bytes.IndexByte(sample, '\n') < 0 && bytes.IndexByte(bytes.TrimSuffix(sample, []byte("\r")), '\r') >= 0
	return f
}

// decode returns the text of a file. Damaged bytes in UTF-8 stay as they are.
func (f format) decode(data []byte) string {
	if data = data[f.mark:]; f.codec != nil {
		data, _ = f.codec.NewDecoder().Bytes(data) // these decoders replace what they cannot read
	}
	return string(data)
}

func (f format) encode(text string) ([]byte, error) {
	if f.codec == nil {
		return []byte(text), nil
	}
	data, err := f.codec.NewEncoder().Bytes([]byte(text))
	if err != nil {
		return nil, fmt.Errorf("the file is in %v, which cannot hold some of the new characters; convert it to UTF-8 first", f.codec)
	}
	return data, nil
}

// lineEnd is the byte that ends a line of the decoded text.
func (f format) lineEnd() byte {
	if f.bareCR {
		return '\r'
	}
	return '\n'
}

// reader decodes the file that in stands at the start of.
func (f format) reader(in *bufio.Reader) io.Reader {
	_, _ = in.Discard(f.mark) // it was in the sample
	if f.codec == nil {
		return in
	}
	return transform.NewReader(in, f.codec.NewDecoder())
}

// line drops a line's end, and decodes it if the file only shows its encoding after the sample.
func (f format) line(raw []byte) []byte {
	raw = bytes.TrimSuffix(bytes.TrimSuffix(raw, []byte("\n")), []byte("\r"))
	if f.ascii && !utf8.Valid(raw) {
		return []byte(texts.Guess(raw))
	}
	return raw
}

// splice makes changes, which are in order and placed in the decoded text, to the file's bytes.
// All other bytes are copied, so even those that do not decode survive.
func (f format) splice(data []byte, changes []change) ([]byte, error) {
	out := append(make([]byte, 0, len(data)), data[:f.mark]...)
	rest, at := data[f.mark:], 0
	take := func(to int) ([]byte, bool) {
		decoded, n := to-at, to-at
		if f.codec != nil { // a decoder stops when its output is full, and says how much it read
			decoded, n, _ = f.codec.NewDecoder().Transform(make([]byte, to-at), rest, true)
		}
		taken, exact := rest[:n], decoded == to-at
		rest, at = rest[n:], to
		return taken, exact
	}
	for _, c := range changes {
		text, err := f.encode(c.text)
		if err != nil {
			return nil, err
		}
		kept, startOK := take(c.start)
		if _, endOK := take(c.end); !startOK || !endOK {
			return nil, errors.New("the file's encoding is damaged at the edit; convert it to UTF-8 first")
		}
		out = append(append(out, kept...), text...)
	}
	return append(out, rest...), nil
}

func toLF(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }
