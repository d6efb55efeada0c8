package hub

import (
	"testing"

	"chela/internal/approval"
)

func TestACommandIsShownLineByLineWithNothingHidden(t *testing.T) {
	got := script(approval.Request{Command: "ls\nrm x\r", Cwd: "/a\nb"})
	if want := "ls\n" + `rm x\r` + "\n" + `# in /a\nb`; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
