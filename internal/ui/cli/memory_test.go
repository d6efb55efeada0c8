package cli

import (
	"bytes"
	"path/filepath"
	"strings"
	"testing"

	"chela/internal/config"
	"chela/internal/testkit/check"
)

func TestMemoryCommands(t *testing.T) {
	state, dir := t.TempDir(), t.TempDir()
	const key = "sk-from-the-environment"
	check.WriteFile(t, filepath.Join(dir, "MEMORY.md"), "The passport expires in 2036. "+key+"\n")
	for _, c := range []struct {
		args   string
		status int
		want   string
	}{
		{"search when does my passport expire --workspace .", 0, "MEMORY.md#L1, saved 20"},
		{"search passport --workspace . --json", 0, `"startLine": 1`},
		{"search passport --workspace . --corpus sessions --json", 0, `"results": []`},
		{"search passport --workspace . --min-score 1", 0, "under minScore: 1"},
		{"search passport --workspace missing", 0, "does not exist"},
		{"status --workspace .", 0, "memory     sources: 1, passages: 1"},
		{"reindex --workspace . --json --agent Main", 0, `"passages": 1`},
		{"reindex --workspace missing", exitFailed, "does not exist"},
		{"search x --corpus wiki", exitUsage, "use memory, sessions or all"},
		{"status --agent nobody", exitUsage, "there is no agent"},
		{"serach", exitUsage, "unknown command"},
	} {
		var out bytes.Buffer
		sys := &System{Env: config.Env{"HOME": state, "CHELA_STATE_DIR": state, "OPENAI_API_KEY": key}, Dir: dir, Stdout: &out, Stderr: &out}
		status := Main(t.Context(), sys, strings.Fields("memory "+c.args))
		if status != c.status || !strings.Contains(out.String(), c.want) || strings.Contains(out.String(), key) {
			t.Errorf("%s: status %d, want %d and %q:\n%s", c.args, status, c.status, c.want, &out)
		}
	}
}
