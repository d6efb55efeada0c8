package cli

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"
)

func TestAPasteIsOneMessage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lines := make(chan string)
		go func() {
			for _, burst := range [][]string{{"if x {", "  // why", "}"}, {"/new", "typed", "/stop"}} {
				for _, line := range burst {
					lines <- line
				}
				time.Sleep(time.Second)
			}
			close(lines)
		}()
		c := &chat{lines: lines, interactive: true}
		var got []string
		for line := range lines {
			got = append(got, c.messages(line)...)
		}
		if want := `["if x {\n  // why\n}" "/new" "typed" "/stop"]`; fmt.Sprintf("%q", got) != want {
			t.Errorf("got %q, want %s", got, want)
		}
	})
}
