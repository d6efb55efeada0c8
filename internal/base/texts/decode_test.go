package texts

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"chela/internal/testkit/check"
)

func TestDecodeAndEncodeBack(t *testing.T) {
	long := strings.Repeat("你好\n", 5000)
	for data, want := range map[string]string{
		"":                         "",
		"a":                        "a",
		"é 你好\r\n":                 "é 你好\r\n",
		"a real \uFFFD":            "a real \uFFFD",
		long:                       long,
		"\xef\xbb\xbf":             "",
		"\xef\xbb\xbfhi":           "hi",
		"\xff\xfe":                 "",
		"\xff\xfeh\x00\x60\x4f":    "h你",
		"\xfe\xff\x00h\x4f\x60":    "h你",
		"\xff\xfe\x3d\xd8\x00\xde": "😀",
	} {
		got, err := Decode([]byte(data))
		streamed, streamErr := io.ReadAll(NewReader(iotest.OneByteReader(strings.NewReader(data))))
		if err != nil || streamErr != nil || got != want || string(streamed) != want || DecodeLossy([]byte(data)) != want {
			t.Errorf("%.20q decoded to %.20q (%v), and as a stream to %.20q (%v)", data, got, err, streamed, streamErr)
		}
		if back := EncodeLike([]byte(data), got); string(back) != data {
			t.Errorf("%.20q came back as %.20q", data, back)
		}
	}
}

func TestDecodeNamesTheCause(t *testing.T) {
	for name, c := range map[string]struct{ data, want string }{
		"Windows-1252":          {"a\nb\nGr\xf6\xdfe", "line 3"},
		"GBK":                   {"\xc4\xe3\xba\xc3", "line 1"},
		"far into the file":     {strings.Repeat("line\n", 9999) + "\xe9", "line 10000"},
		"a cut character":       {"你\xe5\xa5", "line 1"},
		"a mark that is untrue": {"\xef\xbb\xbfcaf\xe9", "line 1"},
		"UTF-16 with no mark":   {"h\x00i\x00\n\x00", "UTF-16 with no byte-order mark"},
		"UTF-32":                {"\xff\xfe\x00\x00h\x00\x00\x00", "NUL"},
		"cut UTF-16":            {"\xff\xfeh\x00i", "cut off"},
		"half a surrogate pair": {"\xff\xfe\x3d\xd8h\x00", "damaged"},
	} {
		if text, err := Decode([]byte(c.data)); text != "" || !errors.Is(err, ErrEncoding) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %q, %v", name, text, err)
		}
	}
	if text, err := io.ReadAll(NewReader(strings.NewReader("good\n\xe9\n"))); string(text) != "good\n" || !errors.Is(err, ErrEncoding) {
		t.Errorf("the stream gave %q, %v", text, err)
	}
}

func TestLossyMarksWhatItCannotRead(t *testing.T) {
	for data, want := range map[string]string{"Gr\xf6\xdfe": "Gr\uFFFD\uFFFDe", "\xef\xbb\xbfcaf\xe9": "caf\uFFFD", "你好\xe4\xb8": "你好\uFFFD"} {
		check.Equal(t, DecodeLossy([]byte(data)), want, data)
	}
}

func FuzzWhatDecodesEncodesBack(f *testing.F) {
	for _, seed := range []string{"a你好😀", "\xff\xfea\x00\x00\xd8", "\xfe\xff\xfe\xff", "\xef\xbb\xbf\xef\xbb\xbf", "caf\xe9"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if text, err := Decode(data); err == nil && !bytes.Equal(EncodeLike(data, text), data) {
			t.Fatalf("%q came back as %q", data, EncodeLike(data, text))
		}
	})
}
