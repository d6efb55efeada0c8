package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
)

func TestAMessageThatIsNotSentLeavesNoUpload(t *testing.T) {
	r := apptest.New(t, apptest.Setup{})
	large := filepath.Join(t.TempDir(), "large.log")
	check.WriteFile(t, large, strings.Repeat("line\n", 60_000))
	for _, mistake := range [][]string{{"--file", large + ".missing"}, {"--model", "missing/model"}} {
		var out check.Buffer
		Main(t.Context(), &System{Env: r.Env, Stdin: strings.NewReader(""), Stdout: &out, Stderr: &out}, append([]string{"agent", "--file", large}, mistake...))
		check.Contains(t, out.String(), "missing")
		waiting, _ := os.ReadDir(filepath.Join(r.App.Config().Paths.Cache(), "uploads"))
		inbox, _ := os.ReadDir(filepath.Join(r.Workspace, "inbox"))
		check.Equal(t, len(waiting)+len(inbox), 0, mistake[0])
	}
}
