package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"chela/internal/base/secret"
	"chela/internal/config"
	"chela/internal/core/llm"
	"chela/internal/core/tool"
	"chela/internal/testkit/check"
	"chela/internal/tools/toolpool"
)

// TestMain makes the test binary a server when it is run as one. The server notes what happens to it in $LOG.
// Run with check, it is a second chela.
func TestMain(m *testing.M) {
	log := os.Getenv("LOG")
	if len(os.Args) == 3 && os.Args[1] == "check" {
		checkServers(os.Args[2])
		return
	}
	if len(os.Args) < 2 || os.Args[1] != "serve" {
		os.Exit(m.Run())
	}
	note(log, fmt.Sprint("start ", os.Getpid()))
	if _, err := os.Stat(log + ".broken"); err == nil {
		fmt.Fprintln(os.Stderr, "bad token", os.Getenv("API_TOKEN"))
		os.Exit(3)
	}
	fmt.Fprint(os.Stdout, "Listening...\n[INFO] ready\n{\"level\":\"info\"}\n")
	_ = newServer(log).Run(context.Background(), &sdk.StdioTransport{})
}

// checkServers prints the state of the servers in a state folder's config, once its input has ended.
func checkServers(state string) {
	cfg, err := config.Load(config.Env{"CHELA_STATE_DIR": state, "HOME": state}, config.Registry{})
	if err != nil {
		fmt.Fprintln(os.Stdout, err)
		return
	}
	m := New("test", &secret.Set{})
	defer m.Close()
	m.Configure(cfg)
	fmt.Fprintln(os.Stdout)
	_, _ = io.Copy(io.Discard, os.Stdin)
	fmt.Fprintln(os.Stdout, m.Check(context.Background()))
}

func note(log, event string) {
	if f, err := os.OpenFile(log, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600); err == nil {
		fmt.Fprintln(f, event)
		_ = f.Close()
	}
}

func said(text string) *sdk.CallToolResult {
	return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: text}}}
}

func newServer(log string) *sdk.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: "test", Version: "1"}, &sdk.ServerOptions{PageSize: 3})
	add := func(name, schema string, run func(ctx context.Context, args string) *sdk.CallToolResult) {
		about := &sdk.Tool{Name: name, InputSchema: json.RawMessage(schema), Annotations: &sdk.ToolAnnotations{ReadOnlyHint: name == "echo"}}
		server.AddTool(about, func(ctx context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			note(log, "call "+name)
			return run(ctx, string(req.Params.Arguments)), nil
		})
	}
	const open = `{"type":"object"}`
	echo := func(_ context.Context, args string) *sdk.CallToolResult { return said(args) }
	add("echo", open, echo)
	add("odd.schema", `{"$schema":"http://json-schema.org/draft-04/schema#","type":"object","properties":{"a":{"type":"string","pattern":"(?!x)"}}}`, echo)
	add("env", open, func(context.Context, string) *sdk.CallToolResult { return said(strings.Join(os.Environ(), "\n")) })
	add("big", open, func(context.Context, string) *sdk.CallToolResult { return said(strings.Repeat("x", 5<<20)) })
	add("crash", open, func(context.Context, string) *sdk.CallToolResult { os.Exit(7); return nil })
	add("hang", open, func(ctx context.Context, _ string) *sdk.CallToolResult {
		<-ctx.Done()
		note(log, "cancelled")
		return said("")
	})
	add("grow", open, func(context.Context, string) *sdk.CallToolResult { add("grown", open, echo); return said("ok") })
	add("mixed", open, func(context.Context, string) *sdk.CallToolResult {
		var dot bytes.Buffer
		_ = png.Encode(&dot, image.NewGray(image.Rect(0, 0, 2, 2)))
		return &sdk.CallToolResult{IsError: true, StructuredContent: map[string]any{"rows": 3, "of": "a<b"}, Content: []sdk.Content{
			&sdk.ImageContent{Data: dot.Bytes(), MIMEType: "image/jpeg"},
			&sdk.ResourceLink{URI: "db://t", Name: "table"},
			&sdk.EmbeddedResource{Resource: &sdk.ResourceContents{URI: "db://n", Text: "a note"}},
			&sdk.AudioContent{Data: []byte("sound"), MIMEType: "audio/wav"},
		}}
	})
	return server
}

const providerKey = "sk-provider-0123456789"

// rig is a state folder, and a manager that can be replaced as a new process would replace it.
type rig struct {
	*testing.T
	*Manager
	dir, log string
	cfg      *config.Config
	notices  []string
}

// newRig takes the members of the config's mcp section, in which SELF is the keys that run the test server.
func newRig(t *testing.T, members string) *rig {
	t.Parallel()
	r := &rig{T: t, dir: t.TempDir()}
	r.log = filepath.Join(r.dir, "log")
	r.load(members)
	r.restart()
	t.Cleanup(func() { r.Close() })
	return r
}

func (r *rig) load(members string) {
	r.Helper()
	self, _ := os.Executable()
	members = strings.NewReplacer("SELF", fmt.Sprintf(`command: %q, args: ["serve"], ENV`, self), "BINARY", self).Replace(members)
	members = strings.ReplaceAll(members, "ENV", fmt.Sprintf(`env: {LOG: %q, GORACE: "atexit_sleep_ms=0", API_TOKEN: {source: "env", provider: "default", id: "MINE"}}`, r.log))
	check.WriteFile(r, filepath.Join(r.dir, "chela.json"), "{mcp: {"+members+"}}")
	var err error
	r.cfg, err = config.Load(config.Env{"CHELA_STATE_DIR": r.dir, "HOME": r.dir, "PATH": os.Getenv("PATH"), "OPENAI_API_KEY": providerKey, "MINE": "my-own-token"}, config.Registry{})
	check.Must(r, err)
}

func (r *rig) reload(members string) {
	r.load(members)
	r.Configure(r.cfg)
}

func (r *rig) restart() {
	if r.Manager != nil {
		r.Close()
	}
	secrets := &secret.Set{}
	secrets.Add(r.cfg.Secrets...)
	r.Manager = New("test", secrets)
	r.Configure(r.cfg)
}

func (r *rig) tools() map[string]tool.Tool {
	tools := map[string]tool.Tool{}
	for _, t := range r.Offer(r.Context(), toolpool.Scope{
		Place: tool.Place{Images: true, SpillDir: filepath.Join(r.dir, "output")}, Private: true,
		Notify: func(text string) { r.notices = append(r.notices, text) },
	}).Tools {
		tools[t.Name] = t
	}
	return tools
}

func run(ctx context.Context, t tool.Tool, args string) string {
	result, err := t.Run(ctx, tool.Call{Name: t.Name, Arguments: json.RawMessage(args)})
	if err != nil {
		return "error: " + err.Error()
	}
	return llm.JoinText(result.Content)
}

// expect calls a tool, and looks for each of wants in its answer.
func (r *rig) expect(name, args string, wants ...string) string {
	r.Helper()
	t, ok := r.tools()[name]
	if !ok {
		r.Fatalf("%s is not offered: %q", name, r.notices)
	}
	got := run(r.Context(), t, args)
	check.Contains(r, got, wants...)
	return got
}

func (r *rig) count(event string) int {
	return strings.Count(check.ReadIfAny(r.log), event)
}

func (r *rig) logged(event string, want int) {
	r.Helper()
	if got := r.count(event); got != want {
		r.Errorf("%q happened %d times, not %d", event, got, want)
	}
}
