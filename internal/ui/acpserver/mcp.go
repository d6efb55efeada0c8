package acpserver

import (
	"context"
	"fmt"

	sdk "github.com/coder/acp-go-sdk"
	"github.com/google/uuid"

	"chela/internal/api"
	"chela/internal/config"
	"chela/internal/core/work"
	"chela/internal/tools/mcp"
)

// attachmentOf converts the MCP servers that the editor passes for a session in the folder cwd.
func (s *server) attachmentOf(passed []sdk.McpServer, cwd string) (mcp.Attachment, error) {
	a := mcp.Attachment{ID: uuid.NewString(), Servers: map[string]config.MCPServer{}}
	for _, each := range passed {
		var name string
		var settings config.MCPServer
		switch {
		case each.Stdio != nil:
			name, settings = each.Stdio.Name, config.MCPServer{Command: each.Stdio.Command, Args: each.Stdio.Args, Cwd: cwd, Env: map[string]string{}}
			if s.Path != "" {
				settings.Env["PATH"] = s.Path
			}
			for _, v := range each.Stdio.Env {
				settings.Env[v.Name] = v.Value
			}
		case each.Http != nil:
			name, settings = each.Http.Name, remoteServer("streamable-http", each.Http.Url, each.Http.Headers)
		case each.Sse != nil:
			name, settings = each.Sse.Name, remoteServer("sse", each.Sse.Url, each.Sse.Headers)
		default:
			return a, invalidParams("an MCP server must be on stdio, http or sse")
		}
		if _, repeated := a.Servers[name]; repeated || name == "" {
			return a, invalidParams("each MCP server needs a name of its own, and %q is not one", name)
		}
		a.Servers[name] = settings
	}
	return a, nil
}

func remoteServer(transport, address string, headers []sdk.HttpHeader) config.MCPServer {
	settings := config.MCPServer{Transport: transport, URL: address, Headers: map[string]string{}}
	for _, h := range headers {
		settings.Headers[h.Name] = h.Value
	}
	return settings
}

// attach lends a session's MCP servers to the turn of in. It is done for every turn, so a gateway that has been restarted
// learns of them again.
func (s *server) attach(ctx context.Context, a mcp.Attachment, in work.Input) error {
	if len(a.Servers) == 0 {
		return nil
	}
	a.SessionKey, a.InputID = in.SessionKey, in.ID
	if _, err := api.AttachMCPServers.Call(ctx, s.Conn, a); err != nil {
		return fmt.Errorf("the editor's MCP servers cannot be used: %w", err)
	}
	return nil
}

// detach ends a session's MCP servers.
func (s *server) detach(ctx context.Context, a mcp.Attachment) {
	if len(a.Servers) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
	defer cancel()
	if _, err := api.AttachMCPServers.Call(ctx, s.Conn, mcp.Attachment{ID: a.ID}); err != nil {
		s.Log.Warn("the editor's MCP servers were not stopped, and will end when they are idle", "error", err)
	}
}
