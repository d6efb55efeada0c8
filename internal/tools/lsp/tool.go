package lsp

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"chela/internal/base/texts"
	"chela/internal/config"
	"chela/internal/core/llm"
	"chela/internal/core/tool"
	"chela/internal/tools/toolkit"
)

// lspTool has medium risk although it only reads, because a language server may run the project's code.
var lspTool = tool.Tool{
	ToolSpec: llm.ToolSpec{Name: "lsp", Description: strings.TrimSpace(description), Schema: json.RawMessage(schema)},
	Source:   tool.FromLSP,
	Traits: tool.Traits{
		Profiles: tool.Coding, Risk: tool.MediumRisk, ReadOnly: true, MainArgument: "path",
		Keywords: "definition defined references callers symbol function type hover diagnostics errors 定义 引用 符号 函数 类型 诊断 跳转",
	},
}

// Declared lists the tools of this package.
var Declared = tool.Catalog{lspTool}

const schema = `{"type":"object","properties":{"action":{"type":"string","enum":["definition","references","hover","symbols","diagnostics"]},` +
	`"path":{"type":"string"},"symbol":{"type":"string"},"line":{"type":"integer","description":"From 1"}},"required":["action","path"]}`

const maxListed = 200

type arguments struct {
	Action, Path, Symbol string
	Line                 int
}

func (r *run) ask(ctx context.Context, q arguments, _ tool.Call) (tool.Result, error) {
	path, text, err := r.workspace.read(q.Path)
	if err != nil {
		return tool.Result{}, err
	}
	name, ok := r.serverFor(path)
	if !ok {
		return tool.Result{}, fmt.Errorf("no language server takes %s; the file types are: %s", q.Path, r.extensions)
	}
	var at position
	var answer, note string
	if q.Action != "symbols" && q.Action != "diagnostics" {
		if at, err = locate(text, q.Symbol, min(max(q.Line, 0), len(text)+1)); err != nil {
			return tool.Result{}, err
		} else if at.Line+1 != q.Line {
			note = fmt.Sprintf("(%s was taken from line %d.)\n", q.Symbol, at.Line+1)
		}
	}
	limit := config.Milliseconds(r.cfg.RequestTimeoutMs)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("it did not answer within %v; it may still be reading the project", limit))
	defer cancel()
	err = r.withServer(ctx, name, func(c *client) error {
		doc, err := c.open(ctx, path, text)
		if err == nil {
			answer, err = r.answer(ctx, c, doc, q, at)
		}
		if c.diagnostics.busy() { // many servers answer at once with what they know so far
			note += "(The language server is still at work, so this may be incomplete.)\n"
		}
		return err
	})
	if err != nil {
		return tool.Result{}, err
	}
	return tool.Text(note + cmp.Or(answer, "The language server found nothing.")), nil
}

func (r *run) answer(ctx context.Context, c *client, doc *document, q arguments, at position) (string, error) {
	if q.Action == "diagnostics" {
		problems, err := c.diagnose(ctx, doc)
		if !c.isTypeScript() { // the TypeScript server publishes the same problems in other words
			problems = c.diagnostics.addPublished(problems, doc)
		}
		return cmp.Or(r.describe(ctx, "Problems:", r.findings(doc.path, problems, severityWarning), maxListed), "No errors or warnings."), err
	}
	if c.isTypeScript() { // until its project has loaded, the server answers from one file alone; this call waits for the load
		if _, err := c.diagnose(ctx, doc); err != nil {
			return "", err
		}
	}
	method, params, render := "textDocument/"+q.Action, object{"textDocument": doc.id(), "position": at}, r.locations
	switch {
	case q.Action == "references":
		params["context"] = object{"includeDeclaration": true}
	case q.Action == "hover":
		render = func(_ context.Context, answer gjson.Result) string { return hoverText(answer.Get("contents")) }
	case q.Action == "symbols" && q.Symbol != "":
		method, params, render = "workspace/symbol", object{"query": q.Symbol}, r.matches
	case q.Action == "symbols":
		method, params = "textDocument/documentSymbol", object{"textDocument": doc.id()}
		render = func(ctx context.Context, answer gjson.Result) string {
			return listing(outline(ctx, answer, ""), 5*maxListed)
		}
	}
	answer, err := c.call(ctx, method, params)
	return render(ctx, answer), err
}

// locations formats locations or location links. Each includes the text of its line if the run may read the file.
func (r *run) locations(ctx context.Context, answer gjson.Result) string {
	type place struct {
		uri  string
		line int
	}
	var all []place
	for _, item := range answer.Array() {
		all = append(all, place{cmp.Or(item.Get("uri").Str, item.Get("targetUri").Str), startLine(item, "range", "targetSelectionRange")})
	}
	slices.SortFunc(all, func(a, b place) int { return cmp.Or(strings.Compare(a.uri, b.uri), a.line-b.line) })
	all = slices.Compact(all)
	out := make([]string, len(all))
	var lines []string
	for i, p := range all[:min(len(all), maxListed)] {
		path := toPath(p.uri)
		if i == 0 || p.uri != all[i-1].uri {
			_, text, _ := r.workspace.read(path) // the place is still worth giving
			lines = splitLines(text)
		}
		out[i] = fmt.Sprintf("%s:%d: %s", cmp.Or(r.workspace.DisplayPath(path), p.uri), p.line, cmp.Or(maskedLine(ctx, lineAt(lines, p.line), 200), "(not readable here)"))
	}
	return listing(out, maxListed)
}

// matches lists the symbols that a search found in files that may be read.
func (r *run) matches(ctx context.Context, answer gjson.Result) string {
	var out []string
	for _, item := range answer.Array() {
		if path, err := r.workspace.Resolve(toPath(item.Get("location.uri").Str)); err == nil {
			out = append(out, fmt.Sprintf("%s:%d: %s", r.workspace.DisplayPath(path), startLine(item, "location.range"), title(ctx, item)))
		}
	}
	return listing(out, maxListed)
}

// outline formats a file's symbols, given in either the nested or the flat form.
func outline(ctx context.Context, symbols gjson.Result, indent string) (out []string) {
	line := func(item gjson.Result) int { return startLine(item, "selectionRange", "location.range") }
	items := symbols.Array()
	slices.SortStableFunc(items, func(a, b gjson.Result) int { return line(a) - line(b) })
	for _, item := range items {
		out = append(out, fmt.Sprintf("%d: %s%s", line(item), indent, title(ctx, item)))
		out = append(out, outline(ctx, item.Get("children"), indent+"  ")...)
	}
	return out
}

func startLine(item gjson.Result, ranges ...string) int {
	for _, name := range ranges {
		if line := item.Get(name + ".start.line"); line.Exists() {
			return int(line.Int()) + 1
		}
	}
	return 1
}

func title(ctx context.Context, symbol gjson.Result) string {
	kinds := strings.Fields("symbol file module namespace package class method property field constructor enum interface function" +
		" variable constant string number boolean array object key null member struct event operator parameter")
	kind := symbol.Get("kind").Int()
	if kind < 0 || kind >= int64(len(kinds)) {
		kind = 0
	}
	return maskedLine(ctx, strings.TrimSpace(kinds[kind]+" "+symbol.Get("name").Str+" "+symbol.Get("detail").Str), 200)
}

// hoverText returns the text of a hover, given in any of the protocol's three forms.
func hoverText(contents gjson.Result) string {
	var parts []string
	for _, part := range contents.Array() {
		parts = append(parts, cmp.Or(part.Str, part.Get("value").Str))
	}
	return strings.TrimSpace(strings.Join(parts, "\n\n"))
}

// maskedLine shortens text to one line. It masks secrets first, because a secret that has been cut in half can no
// longer be found.
func maskedLine(ctx context.Context, text string, limit int) string {
	return texts.Line(toolkit.ScopeOf(ctx).Secrets.Mask(text), limit)
}

func listing(lines []string, limit int) string {
	if len(lines) > limit {
		lines = append(lines[:limit], fmt.Sprintf("and %d more", len(lines)-limit))
	}
	return strings.Join(lines, "\n")
}
