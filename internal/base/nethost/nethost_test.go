package nethost

import (
	"testing"

	"chela/internal/testkit/check"
)

var spellings = map[string]string{
	" Example.COM. ": "example.com", "example.com:0443": "example.com:443", "HTTPS://example.com/": "example.com", "*.Example.com:1": "*.example.com:1",
	"Bücher.example": "xn--bcher-kva.example", "例子。测试:80": "xn--fsqu00a.xn--0zwm56d:80", "my_host": "my_host",
	"[::1]": "::1", "0:0::1": "::1", "[FD00::1]:80": "[fd00::1]:80", "::ffff:10.0.0.1": "10.0.0.1",
	"": "", "*": "", "a.*.com": "", "*.10.0.0.1": "", "a b": "", "a.com/path": "", "a.com:": "", "a.com:0": "", "a.com:65536": "",
	"user@a.com": "", "10.0.0.0/8": "", "fe80::1%lo": "", "a..com": "",
}

func TestEverySpellingOfAHostMeansTheSame(t *testing.T) {
	for text, want := range spellings {
		h, err := Parse(text)
		check.Equal(t, h.String(), want, text)
		check.Equal(t, err != nil, want == "", text)
	}
}

func FuzzParse(f *testing.F) {
	for text := range spellings {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if h, err := Parse(text); err == nil {
			again, err := Parse(h.String())
			check.Must(t, err)
			check.Equal(t, again, h)
		}
	})
}
