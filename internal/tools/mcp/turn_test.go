package mcp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"chela/internal/core/work"
	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
)

// oddServer lists schemas that the SDK's own server would refuse to, and echoes every call.
func oddServer(t *testing.T) string {
	var tools []*sdk.Tool
	for name, schema := range map[string]string{
		"union": `{"anyOf":[{"properties":{"a":{"type":"string"}}},{"properties":{"b":{"type":"number"}}}]}`,
		"bare":  `{}`, "null": `null`, "plain": `{"type":"object"}`,
		"list":    `{"type":"object","properties":{"a":{"type":"array"}}}`,
		"bracket": `{"type":"object","properties":{"ids[]":{"type":"string"}}}`,
	} {
		tools = append(tools, &sdk.Tool{Name: name, InputSchema: json.RawMessage(schema)})
	}
	server := sdk.NewServer(&sdk.Implementation{Name: "odd"}, nil)
	server.AddReceivingMiddleware(func(next sdk.MethodHandler) sdk.MethodHandler {
		return func(ctx context.Context, method string, req sdk.Request) (sdk.Result, error) {
			if call, ok := req.(*sdk.CallToolRequest); ok {
				return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: call.Params.Name + string(call.Params.Arguments)}}}, nil
			} else if method == "tools/list" {
				return &sdk.ListToolsResult{Tools: tools}, nil
			}
			return next(ctx, method, req)
		}
	})
	return check.Serve(t, sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, nil)).URL
}

func TestOddSchemasWorkInATurnOfTheOwnersOnly(t *testing.T) {
	t.Parallel()
	r := apptest.New(t, apptest.Setup{Config: fmt.Sprintf(`agents: {defaults: {model: {primary: "claude/a"}}}, mcp: {servers: {odd: {url: %q}}}`, oddServer(t))})
	r.Model.Play(fakemodel.Reply{Calls: []fakemodel.Call{
		{Name: "odd__union", Args: `{"b":2}`}, {Name: "odd__bare", Args: `{}`}, {Name: "odd__null", Args: `{}`},
		{Name: "odd__plain", Args: `{"x":1}`}, {Name: "odd__list", Args: `{"a":[1]}`}, {Name: "odd__bracket", Args: `{"ids[]":"7"}`},
	}}, fakemodel.Reply{Text: "done"}, fakemodel.Reply{Text: "hello"})
	r.Say("go")
	want := []string{`union{"b":2}`, `bare{}`, `null{}`, `plain{"x":1}`, `list{"a":[1]}`, `bracket{"ids[]":"7"}`}
	if got := r.Model.Requests()[1].Results(); !slices.Equal(got, want) {
		t.Errorf("results %q", got)
	}

	guest := apptest.Input("hello")
	guest.SessionKey, guest.From = "agent:main:telegram:direct:7", work.Sender{Channel: "telegram", ID: "7"}
	r.Turn(guest)
	check.Omits(t, strings.Join(r.Model.Requests()[2].ToolNames(), " "), "odd__")
}
