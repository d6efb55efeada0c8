package cli

import (
	"bytes"
	"path/filepath"
	"strings"
	"testing"

	"chela/internal/config"
	"chela/internal/testkit/check"
)

func TestMCPList(t *testing.T) {
	for _, c := range []struct {
		servers, args string
		status        int
		want          string
	}{
		{``, "list", 0, "No MCP servers"},
		{``, "list --json", 0, "[]"},
		{`a: {command: "no-such-program", enabled: false}`, "list --json", 0, `"state": "off"`},
		{`a: {command: "no-such-program"}`, "status", exitFailed, "a: failed: no-such-program is not on the PATH"},
		{`a: {url: "example.com/mcp"}`, "list", exitFailed, "starts with http://"},
		{`a: {command: "x", toolFilter: {exlude: ["y"]}}`, "list", exitUsage, "could widen access"},
	} {
		state := t.TempDir()
		check.WriteFile(t, filepath.Join(state, "chela.json"), "{mcp: {servers: {"+c.servers+"}}}")
		var out bytes.Buffer
		sys := &System{Env: config.Env{"HOME": state, "CHELA_STATE_DIR": state}, Dir: state, Stdout: &out, Stderr: &out}
		if status := Main(t.Context(), sys, strings.Fields("mcp "+c.args)); status != c.status || !strings.Contains(out.String(), c.want) {
			t.Errorf("%s: status %d, want %d and %q:\n%s", c.servers, status, c.status, c.want, &out)
		}
	}
}
