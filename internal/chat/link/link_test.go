package link

import (
	"strconv"
	"testing"
	"time"

	"chela/internal/testkit/check"
)

func TestRoot(t *testing.T) {
	for given, want := range map[string]string{
		"": "https://a.example/api/v10", "http://b.example/": "http://b.example/api/v10", "http://b.example/x/api": "http://b.example/x/api/v10",
		"http://b.example/api/v10/": "http://b.example/api/v10", "b.example": "", "ws://b.example": "", "http://b.example?x": "",
	} {
		if got, err := APIRoot(given, "https://a.example", "/api/v10"); (err != nil) != (want == "") || err == nil && got.String() != want {
			t.Errorf("%q gave %v, %v; want %q", given, got, err, want)
		}
	}
}

func TestSeconds(t *testing.T) {
	for text, want := range map[string]time.Duration{"0.25": 250 * time.Millisecond, "": 0, "-1": 0, "NaN": 0, "1e99": 24 * time.Hour} {
		check.Equal(t, ParseSeconds(text), want, text)
	}
}

func TestMemoIsBoundedAndKeepsWhatIsUsed(t *testing.T) {
	var memo Cache[int]
	for n := range 5 * cacheSize {
		memo.Put(strconv.Itoa(n), n)
		if _, ok := memo.Get("0"); !ok || len(memo.recent)+len(memo.old) > 2*cacheSize {
			t.Fatalf("after %d: first kept: %v, size: %d", n, ok, len(memo.recent)+len(memo.old))
		}
	}
}
