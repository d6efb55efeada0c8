package toolpool_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"chela/internal/config"
	"chela/internal/core/llm"
	"chela/internal/core/tool"
	"chela/internal/tools/toolcatalog"
	"chela/internal/tools/toolpool"
)

func external(source tool.Source, origin, name string) tool.Tool {
	return tool.Tool{
		ToolSpec: llm.ToolSpec{Name: name, Description: "Does " + name, Schema: json.RawMessage(`{"type":"object","properties":{"n":{"type":"integer"}},"required":["n"]}`)},
		Source:   source, Origin: origin,
		Run: func(_ context.Context, c tool.Call) (tool.Result, error) {
			return tool.Text(origin + " ran " + c.Name), nil
		},
	}
}

func TestClashesAreRenamed(t *testing.T) {
	pool := toolpool.New([]tool.Tool{external(tool.FromPlugin, "b", "Cron"), external(tool.FromPlugin, "b", "x"), external(tool.FromPlugin, "a", "X")}, toolpool.Options{BuiltIn: toolcatalog.All()})
	if text, _ := call(pool, "b__Cron", `{"n":1}`); text != "b ran Cron" || strings.Join(pool.Names(), " ") != "X b__Cron b__x" {
		t.Errorf("%q from %v", text, pool.Names())
	}
}

func manyTools(hooks ...toolpool.Hook) *toolpool.Pool {
	tools := []tool.Tool{external(tool.FromMCP, "calc", "calc__multiply")}
	tools[0].ReadOnly = true
	for i := range 199 {
		tools = append(tools, external(tool.FromMCP, "s", fmt.Sprint("s__t", i)))
	}
	return toolpool.New(tools, toolpool.Options{ListBytes: 12000, Hooks: hooks, Policies: []config.NamedPolicy{{ToolPolicy: config.ToolPolicy{Allow: []string{"bundle-mcp"}, Deny: []string{"s__t7"}}}}})
}

func TestSchemasLoadOnDemand(t *testing.T) {
	hooked := ""
	pool := manyTools(func(ctx context.Context, c tool.Call, next func(context.Context, tool.Call) tool.Result) tool.Result {
		hooked += c.Name + " "
		return next(ctx, c)
	})
	const inner = `{"id":"calc__multiply","args":{"n":1}}`
	for _, c := range [][3]string{
		{"tool_search", `{"query":"两数相乘"}`, "calc__multiply: Does calc__multiply\nParameters: {"},
		{"tool_call", inner, "calc ran"},
		{"s__t1", `{"n":1}`, "s ran"},
		{"tool_call", `{"name":"s__t1","arguments":{}}`, `"n" is missing`},
		{"tool_call", `{"id":"s__t7","args":{"n":1}}`, "not allowed"},
		{"tool_call", `{"id":"tool_call"}`, "directly"},
	} {
		if text, _ := call(pool, c[0], c[1]); !strings.Contains(text, c[2]) {
			t.Errorf("%s: %s", c[1], text)
		}
	}
	listed, _ := json.Marshal(pool.Specs())
	if len(listed) > 2000 || hooked != "tool_search calc__multiply s__t1 " || !pool.ReadOnly(pool.Target(tool.Call{Name: "tool_call", Arguments: json.RawMessage(inner)})) {
		t.Errorf("%d bytes; hooks saw %s", len(listed), hooked)
	}
}

func BenchmarkTwoHundredMCPTools(b *testing.B) {
	var listed []byte
	for b.Loop() {
		listed, _ = json.Marshal(manyTools().Specs())
	}
	b.ReportMetric(float64(len(listed)), "request-bytes")
}
