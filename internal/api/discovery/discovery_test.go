package discovery

import (
	"os"
	"path/filepath"
	"testing"

	"chela/internal/testkit/check"
)

func TestOnlyALiveGatewayIsFound(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	finds := func(url string) {
		t.Helper()
		if info, err := Find(dir); err != nil || (info == nil) != (url == "") || info != nil && info.URL != url {
			t.Fatalf("found %+v, %v; want %q", info, err, url)
		}
	}
	finds("")
	if _, err := os.Stat(dir); err == nil {
		t.Error("looking made the state folder")
	}
	for _, url := range []string{"ws://first", "ws://second"} {
		b, err := Claim(dir)
		check.Must(t, err)
		finds("") // not the address that the last one left
		check.Must(t, b.Announce(Info{URL: url}))
		finds(url)
		_, err = Claim(dir)
		check.ErrorContains(t, err, url, "a second claim")
		_ = b.locks.Close() // as kill -9 does
		finds("")
	}
}
