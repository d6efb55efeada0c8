package work

import (
	"strings"
	"testing"
)

func TestAlert(t *testing.T) {
	long := strings.Repeat("警", 301)
	for reply, want := range map[string]string{
		"HEARTBEAT_OK": "", "**HEARTBEAT_OK**": "", "All quiet. HEARTBEAT_OK.": "", "HEARTBEAT_OK " + long: long,
		"The disk is full.": "The disk is full.", "I would say HEARTBEAT_OK but no": "I would say HEARTBEAT_OK but no",
	} {
		if got := Alert(reply); got != want {
			t.Errorf("%q gave %q", reply, got)
		}
	}
}
