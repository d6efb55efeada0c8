package texts

import (
	"bytes"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"
)

// Detect names the encoding of a file from its first bytes, or from all of them. The encoding's
// decoder drops a byte-order mark, and its encoder writes the mark back.
func Detect(data []byte) encoding.Encoding {
	switch {
	case bytes.HasPrefix(data, []byte("\xef\xbb\xbf")):
		return unicode.UTF8BOM
	case bytes.HasPrefix(data, []byte("\xff\xfe")):
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case bytes.HasPrefix(data, []byte("\xfe\xff")):
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	case asciiPairs(data, 1):
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case asciiPairs(data, 0):
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	case mostlyUTF8(data):
		return unicode.UTF8
	case gbPairs(data):
		return simplifiedchinese.GB18030
	default:
		return charmap.Windows1252
	}
}

// Guess returns a file's text as valid UTF-8 with no byte-order mark. Line ends stay as they are.
func Guess(data []byte) string {
	decoded, err := Detect(data).NewDecoder().Bytes(data)
	if err != nil {
		return string(bytes.ToValidUTF8(data, []byte("\uFFFD")))
	}
	return string(decoded)
}

// IsUTF16 reports whether Detect takes data for UTF-16, whose lines cannot be split before it is decoded.
func IsUTF16(data []byte) bool {
	return bytes.HasPrefix(data, []byte("\xff\xfe")) || bytes.HasPrefix(data, []byte("\xfe\xff")) || asciiPairs(data, 0) || asciiPairs(data, 1)
}

// asciiPairs spots UTF-16 with no mark: most of the first characters have a zero byte at offset
// zero and a printable one beside it.
func asciiPairs(data []byte, zero int) bool {
	pairs, ascii := min(len(data)/2, 64), 0
	for i := range pairs {
		high, low := data[2*i+zero], data[2*i+1-zero]
		switch {
		case high == 0 && (low >= ' ' || low == '\n' || low == '\r' || low == '\t'):
			ascii++
		case high == 0:
			return false
		}
	}
	return pairs > 1 && 2*ascii > pairs
}

// mostlyUTF8 forgives a cut last character and the odd damaged byte among many good characters.
func mostlyUTF8(data []byte) bool {
	if utf8.Valid(data) {
		return true
	}
	good, bad := 0, 0
	for len(data) > 0 && (utf8.FullRune(data) || good == 0) {
		r, size := utf8.DecodeRune(data)
		if r == utf8.RuneError && size == 1 {
			bad++
		} else if size > 1 {
			good++
		}
		data = data[size:]
	}
	return good > 2*bad
}

// gbPairs reports whether the bytes beyond ASCII come in the pairs of Chinese Windows files.
// Accented Latin letters mostly stand alone between ASCII ones.
func gbPairs(data []byte) bool {
	common, rare := 0, 0
	for i := 0; i+1 < len(data); i++ {
		if data[i] < utf8.RuneSelf {
			continue
		}
		if data[i] >= 0xa1 && data[i+1] >= 0xa1 {
			common++
		} else {
			rare++
		}
		i++
	}
	return common > 4*rare
}
