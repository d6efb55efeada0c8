package toolpool

import (
	"cmp"
	"context"
	_ "embed" // the descriptions
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"chela/internal/base/texts"
	"chela/internal/core/tool"
	"chela/internal/tools/toolkit"
)

var (
	//go:embed search.md
	searchDescription string
	//go:embed call.md
	callDescription string
)

const (
	searchSchema = `{"type":"object","properties":{"query":{"type":"string"},"limit":{"type":"integer","minimum":1}},"required":["query"]}`
	callSchema   = `{"type":"object","properties":{"id":{"type":"string","description":"The tool's name"},` +
		`"args":{"type":"object","additionalProperties":true}},"required":["id"]}`

	onDemandToolBytes = 850 // roughly the space that tool_search and tool_call take in a request
	maxFound          = 20
)

var (
	searchTool = toolkit.Declare("tool_search", searchDescription, searchSchema, tool.Traits{
		Risk: tool.LowRisk, ReadOnly: true, MainArgument: "query", Keywords: "tools 工具",
	})
	// callTool never gets a Run function, because dispatch runs the call inside it instead.
	callTool = toolkit.Declare("tool_call", callDescription, callSchema, tool.Traits{Risk: tool.MediumRisk})
)

// Declared lists the tools that a pool adds when some tools load on demand.
var Declared = tool.Catalog{searchTool, callTool}

func (m member) external() bool { return m.Source == tool.FromMCP || m.Source == tool.FromPlugin }

// addOnDemandTools adds tool_search and tool_call if any tool loads on demand. The list never depends on what the
// model has looked up, so the request's cached prefix stays valid. These two tools give access to nothing that the
// pool lacks, so only a deny rule removes them. In that case every tool is listed.
func (p *Pool) addOnDemandTools() {
	var origins []string
	for _, m := range p.tools {
		if m.onDemand && m.external() {
			origins = append(origins, m.Origin)
		}
	}
	slices.Sort(origins)
	search, unlisted := toolkit.Bind(searchTool, p.search), p.Unlisted()
	if len(origins)+len(unlisted) == 0 {
		return
	}
	if len(unlisted) > 0 {
		search.Description += " Among them: " + strings.Join(unlisted, ", ") + "."
	}
	if len(origins) > 0 {
		search.Description += " Some come from: " + texts.Line(strings.Join(slices.Compact(origins), ", "), 500)
	}
	added := []member{{Tool: search, originalName: search.Name}, {Tool: callTool, originalName: callTool.Name}}
	if rule := cmp.Or(p.opts.denied(added[0]), p.opts.denied(added[1])); rule != "" {
		p.remove(added[0], rule)
		p.remove(added[1], rule)
		p.tools = slices.Clone(p.allowed)
		return
	}
	p.tools = append(p.tools, added...)
	slices.SortFunc(p.tools, byName)
}

type searchArguments struct {
	Query string
	Limit int
}

func (p *Pool) search(_ context.Context, args searchArguments, call tool.Call) (tool.Result, error) {
	hidden := slices.DeleteFunc(slices.Clone(p.tools), func(m member) bool { return !m.onDemand })
	candidates := make([]Candidate, len(hidden))
	for i, m := range hidden {
		candidates[i] = m.entry().Candidate(p.opts.BuiltIn)
	}
	found := Rank(candidates, args.Query)
	if len(found) == 0 {
		var names []string
		for _, m := range hidden {
			names = append(names, m.Name)
		}
		return tool.Text("Nothing matches. Try other words, or one of these names: " + texts.Line(strings.Join(names, ", "), 4000)), nil
	}
	text, limits := "", toolkit.LimitsFor(p.place, call).Minus(100, 2)
	for i, match := range found[:min(len(found), cmp.Or(args.Limit, 5), maxFound)] {
		m := hidden[match.Index]
		more := fmt.Sprintf("%s: %s\nParameters: %s\n\n", m.Name, m.Description, gjson.GetBytes(m.Schema, "@ugly").Raw)
		if i > 0 && !limits.Fits(text+more) { // a truncated schema would be useless
			break
		}
		text += more
	}
	return tool.Text(text + `Run one with tool_call: {"id": NAME, "args": {...}}.`), nil
}

// Target names the tool that a call would run. For a tool_call, that is the tool named in its arguments.
func (p *Pool) Target(call tool.Call) string { return p.inner(call).Name }

// Resolve returns the call that would reach a tool, with its arguments checked, and the traits of that tool. The
// traits are zero if no tool would run.
func (p *Pool) Resolve(call tool.Call) (tool.Call, tool.Traits) {
	call = p.inner(call)
	if m, ok := p.find(call.Name); ok {
		if args, err := checkArguments(m.ToolSpec, call.Arguments); err == nil {
			call.Name, call.Arguments = m.Name, args
			return call, m.Traits
		}
	}
	return call, tool.Traits{}
}

// inner returns the call inside a valid tool_call, and any other call as it is.
func (p *Pool) inner(call tool.Call) tool.Call {
	if m, ok := p.find(call.Name); ok && m.Name == callTool.Name {
		if inner, err := p.unwrap(m, call); err == nil {
			return inner
		}
	}
	return call
}

// unwrap returns the call inside a tool_call.
func (p *Pool) unwrap(wrapper member, call tool.Call) (tool.Call, error) {
	// Models sometimes use the parameter names of a provider's own tool calls.
	var given map[string]json.RawMessage
	if json.Unmarshal(call.Arguments, &given) == nil && given != nil {
		for wrong, right := range map[string]string{"name": "id", "arguments": "args"} {
			if given[wrong] != nil && given[right] == nil {
				given[right] = given[wrong]
				delete(given, wrong)
			}
		}
		call.Arguments, _ = json.Marshal(given) // cannot fail, because the values were decoded from JSON
	}
	args, err := checkArguments(wrapper.ToolSpec, call.Arguments)
	if err != nil {
		return call, err
	}
	call.Name, call.Arguments = gjson.GetBytes(args, "id").Str, json.RawMessage(gjson.GetBytes(args, "args").Raw)
	if m, ok := p.find(call.Name); ok && (m.Name == callTool.Name || m.Source == tool.FromClient) {
		return call, fmt.Errorf("call %s directly", m.Name)
	}
	return call, nil
}
