package discovery

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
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
		if err != nil {
			t.Fatal(err)
		}
		finds("") // not the address that the last one left
		if err := b.Announce(Info{URL: url}); err != nil {
			t.Fatal(err)
		}
		finds(url)
		if _, err := Claim(dir); err == nil || !strings.Contains(err.Error(), url) {
			t.Errorf("a second claim got %v", err)
		}
		_ = b.locks.Close() // as kill -9 does
		finds("")
	}
}
