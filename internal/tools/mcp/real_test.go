package mcp

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"

	"chela/internal/host/child"
	"chela/internal/testkit/check"
)

// TestRealServers needs @modelcontextprotocol/server-everything and server-filesystem on the PATH.
func TestRealServers(t *testing.T) {
	if os.Getenv("CHELA_TEST_MCP") == "" {
		t.Skip("set CHELA_TEST_MCP=1 to run against the reference servers")
	}
	everything := func(r *rig) {
		check.Eventually(r, "its tools", func() bool { return !r.Check(r.Context()).Failed() })
		r.expect("s__get-sum", `{"a":37,"b":41}`, "78")
		r.expect("s__get-tiny-image", `{}`, "image")
		r.expect("s__get-structured-content", `{"location":"Chicago"}`, "temperature")
		r.expect("s__get-resource-links", `{"count":2}`, "[link to ")
		r.expect("s__get-resource-reference", `{}`, "[resource ")
	}
	t.Run("stdio", func(t *testing.T) { everything(newRig(t, `servers: {s: {command: "mcp-server-everything"}}`)) })
	for mode, path := range map[string]string{"streamableHttp": "mcp", "sse": "sse"} {
		t.Run(mode, func(t *testing.T) {
			r := newRig(t, "")
			free, err := net.Listen("tcp", "127.0.0.1:0")
			check.Must(r, err)
			address := free.Addr().(*net.TCPAddr)
			check.Must(r, free.Close())
			start := func() *child.Process {
				p, err := child.Start(child.Spec{Command: "mcp-server-everything", Args: []string{mode},
					Env: []string{"PATH=" + os.Getenv("PATH"), fmt.Sprint("PORT=", address.Port)}})
				check.Must(r, err)
				t.Cleanup(func() { _ = p.Close() })
				check.Eventually(r, "its port", func() bool {
					conn, err := net.Dial("tcp", address.String())
					return err == nil && conn.Close() == nil
				})
				return p
			}
			first := start()
			r.reload(fmt.Sprintf(`servers: {s: {url: "http://%s/%s"}}`, address, path))
			everything(r)
			_ = first.Close()
			start()
			r.expect("s__echo", `{"message":"restarted"}`, "Echo: restarted")
		})
	}
	t.Run("filesystem", func(t *testing.T) {
		r := newRig(t, `servers: {s: {command: "mcp-server-filesystem", args: ["."]}}`)
		r.Check(t.Context())
		file := filepath.Join(r.dir, "note.txt")
		r.expect("s__write_file", fmt.Sprintf(`{"path":%q,"content":"你好"}`, file), "wrote")
		check.Equal(t, r.expect("s__read_text_file", fmt.Sprintf(`{"path":%q}`, file)), "你好", "read")
	})
}
