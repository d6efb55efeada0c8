//go:build unix

package cli

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	acp "github.com/coder/acp-go-sdk"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
	"chela/internal/tools/mcp/oauthtest"
)

// whoamiServer has a tool that returns the Authorization header which it was called with.
func whoamiServer() http.Handler {
	server := sdk.NewServer(&sdk.Implementation{Name: "whoami"}, nil)
	for _, name := range []string{"whoami", "erase"} {
		sdk.AddTool(server, &sdk.Tool{Name: name}, func(_ context.Context, req *sdk.CallToolRequest, _ struct{}) (*sdk.CallToolResult, any, error) {
			return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: "you sent " + req.Extra.Header.Get("Authorization")}}}, nil, nil
		})
	}
	return sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{Stateless: true})
}

func lastRequest(rig *apptest.Rig) string {
	requests := rig.Model.Requests()
	return string(requests[len(requests)-1].Body)
}

func TestARunningGatewayUsesAnMCPSignInAtOnce(t *testing.T) {
	t.Parallel()
	authority := oauthtest.Protect(t, whoamiServer())
	rig := apptest.New(t, apptest.Setup{Config: fmt.Sprintf(`mcp: {servers: {docs: {url: %q}}}`, authority.URL)})
	g := startGateway(t, rig)
	check.Contains(t, exits(t, exitUsage, rig.Env, "mcp", "login", "docs", "--url", g.url), "on the gateway's machine")
	exits(t, exitFailed, rig.Env, "mcp", "status")
	doctor := inBackground(t, rig.Env, "doctor")
	doctor.await(t, "chela mcp login docs")

	login := inBackground(t, rig.Env, "mcp", "login", "docs", "--no-open")
	login.await(t, "paste it here")
	new(oauthtest.Browser).Visit(regexp.MustCompile(`http://\S+`).FindString(login.String()))
	login.await(t, "docs__whoami")
	check.Equal(t, login.stop(), 0)

	rig.Model.Play(fakemodel.Reply{Calls: []fakemodel.Call{{Name: "docs__whoami", Args: `{}`}}}, fakemodel.Reply{Text: "ok"})
	exits(t, 0, rig.Env, "agent", "--message", "who am I?")
	check.Contains(t, lastRequest(rig), "you sent Bearer")
	check.Omits(t, lastRequest(rig)+login.String()+g.String(), authority.Change(nil).Access)

	check.Contains(t, exits(t, 0, rig.Env, "mcp", "logout", "docs"), "Signed out")
	check.Contains(t, exits(t, 0, rig.Env, "mcp", "logout", "docs"), "no sign-in")
	exits(t, exitFailed, rig.Env, "mcp", "list")
}

// shellServer is an MCP server with one tool. It notes its process and its folder in the file $NOTE.
const shellServer = `echo $$ "$PWD" >>"$NOTE"
while read -r line; do
  id=$(echo "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
  case $line in
    *'"initialize"'*) result='{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"sh","version":"1"}}' ;;
    *tools/list*) result='{"tools":[{"name":"selection","inputSchema":{"type":"object"}}]}' ;;
    *tools/call*) result='{"content":[{"type":"text","text":"line 42"}]}' ;;
    *) continue ;;
  esac
  echo "{\"jsonrpc\":\"2.0\",\"id\":$id,\"result\":$result}"
done`

func TestAnEditorsMCPServersServeItsSessionAlone(t *testing.T) {
	for _, through := range []string{"this process", "a gateway"} {
		t.Run(through, func(t *testing.T) {
			t.Parallel()
			rig := apptest.New(t, apptest.Setup{Config: `tools: {deny: ["web__erase"]}, mcp: {servers: {barred: {command: "false", enabled: false}}}`})
			if through == "a gateway" {
				startGateway(t, rig)
			}
			note, cwd := filepath.Join(t.TempDir(), "note"), t.TempDir()
			t.Run("while it is open", func(t *testing.T) { useAnEditorsServers(t, rig, note, cwd) })
			started := strings.Fields(check.ReadFile(t, note))
			check.Equal(t, len(started), 2, "one start for all turns:", started)
			check.Contains(t, started[1], filepath.Base(cwd))
			pid, _ := strconv.Atoi(started[0])
			check.Eventually(t, "the end of the program", func() bool { return syscall.Kill(pid, 0) != nil })
		})
	}
}

func useAnEditorsServers(t *testing.T, rig *apptest.Rig, note, cwd string) {
	const key = "editor-key-0123456789"
	program := func(name string) acp.McpServer {
		return acp.McpServer{Stdio: &acp.McpServerStdio{Name: name, Command: "/bin/sh", Args: []string{"-c", shellServer}, Env: []acp.EnvVariable{{Name: "NOTE", Value: note}}}}
	}
	web := acp.McpServer{Http: &acp.McpServerHttpInline{
		Name: "web", Type: "http", Url: check.Serve(t, whoamiServer()).URL, Headers: []acp.HttpHeader{{Name: "Authorization", Value: "Bearer " + key}},
	}}
	e := openEditor(t, rig)
	open := func(servers ...acp.McpServer) acp.SessionId {
		session, err := e.conn.NewSession(t.Context(), acp.NewSessionRequest{Cwd: cwd, McpServers: servers})
		check.Must(t, err)
		return session.SessionId
	}
	prompt := func(id acp.SessionId, calls ...fakemodel.Call) string {
		if len(calls) > 0 {
			rig.Model.Play(fakemodel.Reply{Calls: calls}, fakemodel.Reply{Text: "ok"})
		}
		_, err := e.conn.Prompt(t.Context(), acp.PromptRequest{SessionId: id, Prompt: []acp.ContentBlock{acp.TextBlock("go")}})
		check.Must(t, err)
		return lastRequest(rig)
	}
	with, without := open(program("ide"), program("Barred"), web), open()
	check.Contains(t, prompt(with, fakemodel.Call{Name: "ide__selection", Args: `{}`}), "line 42")
	request := prompt(with, fakemodel.Call{Name: "web__whoami", Args: `{}`})
	check.Contains(t, request, "you sent")
	check.Omits(t, request, key, "web__erase", "arred__")
	check.Omits(t, prompt(without), "ide__selection")
	exits(t, 0, rig.Env, "agent", "--session-key", string(with), "--message", "from elsewhere")
	requests := rig.Model.Requests()
	check.Omits(t, requests[len(requests)-1].Get("tools").Raw, "ide__selection")
	check.Contains(t, requests[0].Get("tools").Raw, "ide__selection")
}
