package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
)

// stubbornServer lists one tool, and then neither it nor its helper heeds the end of input or TERM.
const stubbornServer = `trap '' TERM
sleep 300 &
echo $$ $! >pids
read _; echo '{"jsonrpc":"2.0","id":1,"result":{"protocolVersion":"2024-11-05","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}}'
read _; read _; echo '{"jsonrpc":"2.0","id":2,"result":{"tools":[{"name":"t","inputSchema":{"type":"object"}}]}}'
wait`

func TestAOneShotTurnLeavesNoProcessOfAnMCPServer(t *testing.T) {
	dir := t.TempDir()
	rig := apptest.New(t, apptest.Setup{Config: fmt.Sprintf(`mcp: {servers: {s: {command: "sh", args: ["-c", %q], cwd: %q}}}`, stubbornServer, dir)})
	exits(t, 0, rig.Env, "agent", "-m", "hello")
	check.Contains(t, strings.Join(rig.Model.Requests()[0].ToolNames(), " "), "s__t")
	pids := check.ReadFile(rig, filepath.Join(dir, "pids"))
	for pid := range strings.FieldsSeq(pids) {
		if line, _ := os.ReadFile("/proc/" + pid + "/cmdline"); len(line) > 0 {
			t.Errorf("%q is still running", line)
		}
	}
}
