// Package texts turns bytes into text, and cuts text without breaking characters.
package texts

import (
	"errors"
	"io"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ErrEncoding says that bytes are neither UTF-8 nor marked as UTF-16. No other encoding is guessed.
var ErrEncoding = errors.New("the text is not in UTF-8 and has no byte-order mark; save it as UTF-8")

// Decode returns the text of a file in UTF-8, or in the encoding that its byte-order mark declares.
// The mark is dropped, and line ends stay as they are.
func Decode(data []byte) (string, error) {
	text, _, err := transform.Bytes(strict(), data)
	if err != nil {
		return "", ErrEncoding
	}
	return string(text), nil
}

// NewReader is Decode for a stream. Reading fails with encoding.ErrInvalidUTF8 at the first bad byte.
func NewReader(r io.Reader) io.Reader { return transform.NewReader(r, strict()) }

// Lossy is Decode for output that is only shown, such as a command's. Bad bytes become U+FFFD.
func Lossy(data []byte) string {
	text, _, _ := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data) // this decoder never fails
	return string(text)
}

// strict validates after the mark is gone, since BOMOverride passes marked UTF-8 through unchecked.
func strict() transform.Transformer {
	return transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator)
}
