// Package toolpool decides which tools a run has, and is the one way in which they are called.
package toolpool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"chela/internal/base/secret"
	"chela/internal/base/texts"
	"chela/internal/config"
	"chela/internal/core/llm"
	"chela/internal/core/tool"
	"chela/internal/tools/toolkit"
)

// Options says what a pool allows, and where and how far its results are cut.
type Options struct {
	BuiltIn  tool.Catalog         // tools from other sources are renamed if they have one of these names
	Policies []config.NamedPolicy // a tool must pass every one
	Limits
	Hooks   []Hook // the first is the outermost
	Secrets *secret.Set
	Place   tool.Place
	// ListBytes is the most that the tools of servers and plugins may take in a request. Past it
	// their schemas load on demand. Zero lists every tool, whatever the window.
	ListBytes int
	Window    int // the model's, in tokens; 0 if it is not known
}

const builtIn = "built-in"

// Entry describes a tool to a person.
type Entry struct {
	Name        string `json:"name"`
	Source      string `json:"source"`
	Origin      string `json:"origin,omitempty"`
	Description string `json:"description"`
	ReadOnly    bool   `json:"readOnly"`
	OnDemand    bool   `json:"onDemand,omitempty"`
	RenamedFrom string `json:"renamedFrom,omitempty"`
	Removed     bool   `json:"removed,omitempty"`
	Rule        string `json:"rule,omitempty"` // what removed it
}

func (m member) entry() Entry {
	e := Entry{
		Name: m.Name, Source: cmp.Or(string(m.Source), builtIn), Origin: m.Origin,
		Description: strings.TrimSpace(m.Description), ReadOnly: m.ReadOnly, OnDemand: m.onDemand,
	}
	if m.ownName != m.Name {
		e.RenamedFrom = m.ownName
	}
	return e
}

// Pool is the tools of one run. It is safe for concurrent use.
type Pool struct {
	opts    Options
	allowed []member // by policy, sorted by name
	denied  []Entry

	// These also hold tool_search and tool_call, where some tools load on demand.
	tools   []member // sorted by name
	removed []Entry
	scope   toolkit.Scope
	place   tool.Place
	hooks   []Hook
}

// New computes a pool. The model's list, dispatch and every listing come from it.
func New(tools []tool.Tool, opts Options) *Pool {
	p := &Pool{opts: opts, place: opts.Place, hooks: opts.Hooks, scope: toolkit.Scope{Secrets: opts.Secrets}}
	for _, m := range named(tools, opts.BuiltIn) {
		if rule := opts.removedBy(m); rule != "" {
			p.remove(m, rule)
		} else {
			p.allowed = append(p.allowed, m)
		}
	}
	p.denied = p.removed
	p.FitWindow(opts.Window)
	return p
}

func (p *Pool) remove(m member, rule string) {
	e := m.entry()
	e.Removed, e.Rule = true, rule
	p.removed, p.scope.Withheld = append(p.removed, e), append(p.scope.Withheld, m.Name)
}

// Specs describes the tools that a model's request lists, sorted by name.
func (p *Pool) Specs() []llm.ToolSpec {
	var specs []llm.ToolSpec
	for _, m := range p.tools {
		if !m.onDemand {
			specs = append(specs, m.ToolSpec)
		}
	}
	return specs
}

// Names lists the tools in the pool, those on demand too, sorted.
func (p *Pool) Names() []string {
	names := make([]string, len(p.tools))
	for i, t := range p.tools {
		names[i] = t.Name
	}
	return names
}

// ListsExternal reports whether Specs has a tool whose schema is not chela's own.
func (p *Pool) ListsExternal() bool {
	return slices.ContainsFunc(p.tools, func(m member) bool { return m.Source != tool.BuiltIn && !m.onDemand })
}

// Entries describes the tools that Names lists.
func (p *Pool) Entries() []Entry {
	entries := make([]Entry, len(p.tools))
	for i, m := range p.tools {
		entries[i] = m.entry()
	}
	return entries
}

// Removed lists the tools that a rule took out.
func (p *Pool) Removed() []Entry { return slices.Clone(p.removed) }

// ReadOnly reports whether a call by this name may run beside others, and again after a crash.
func (p *Pool) ReadOnly(name string) bool {
	t, ok := p.find(name)
	return ok && (t.ReadOnly || t.Idempotent)
}

// Run makes one call. Whatever goes wrong, the result has content that a model can be sent.
func (p *Pool) Run(ctx context.Context, call tool.Call) tool.Result {
	return p.finish(p.dispatch(ctx, call), toolkit.LimitsFor(p.place, call))
}

func (p *Pool) dispatch(ctx context.Context, call tool.Call) (result tool.Result) {
	t, ok := p.find(call.Name)
	if !ok {
		return p.missing(call.Name)
	}
	if t.Name == callTool.Name {
		inner, err := p.open(t, call)
		if err != nil {
			return tool.Errorf("%s was not run: %v", t.Name, err)
		}
		return p.dispatch(ctx, inner)
	}
	defer func() {
		if cause := recover(); cause != nil {
			result = tool.Errorf("The tool %s crashed (%v). It may have done part of its work; check before trying again.", t.Name, cause)
		}
	}()
	args, notes, err := checkArguments(t.ToolSpec, call.Arguments)
	if err != nil && t.onDemand { // the model may never have seen them
		return tool.Errorf("%s was not run: %v\nParameters: %s", t.Name, err, t.Schema)
	} else if err != nil {
		return tool.Errorf("%s was not run: %v", t.Name, err)
	}
	if ctx.Err() != nil {
		return tool.Errorf("%s was not run: the run was stopped.", t.Name)
	}
	call.Name, call.Arguments = t.Name, args
	result = through(toolkit.WithScope(ctx, p.scope), p.hooks, t, call)
	for _, note := range notes {
		result.Content = append(slices.Clip(result.Content), llm.Text(note))
	}
	return result
}

func through(ctx context.Context, hooks []Hook, t member, call tool.Call) tool.Result {
	if len(hooks) > 0 {
		return hooks[0](ctx, call, func(ctx context.Context, call tool.Call) tool.Result { return through(ctx, hooks[1:], t, call) })
	}
	call.Name = t.ownName
	result, err := t.Run(ctx, call)
	if err != nil {
		result.IsError, result.Denied = true, errors.As(err, new(tool.DeniedError))
		result.Content = append(slices.Clip(result.Content), llm.Text(fmt.Sprintf("%s failed: %v", t.Name, err)))
	}
	return result
}

// find takes the exact name first, so that a real tool named like an alias stays reachable.
func (p *Pool) find(name string) (member, bool) {
	i := slices.IndexFunc(p.tools, func(t member) bool { return t.Name == name })
	if i < 0 && !slices.Contains(p.scope.Withheld, name) {
		name = calledName(name)
		i = slices.IndexFunc(p.tools, func(t member) bool { return strings.EqualFold(t.Name, name) })
	}
	if i < 0 {
		return member{}, false
	}
	return p.tools[i], true
}

// calledName undoes the spellings that models bring from other agents.
func calledName(name string) string {
	name = strings.TrimPrefix(canonical(name), "functions.")
	switch name {
	case "shell":
		return "exec"
	case "read_file", "write_file", "edit_file":
		return strings.TrimSuffix(name, "_file")
	}
	return canonical(name)
}

func (p *Pool) missing(name string) tool.Result {
	var listed []string
	for _, spec := range p.Specs() {
		listed = append(listed, spec.Name)
	}
	names := p.Names()
	offer := "The tools are: " + strings.Join(listed, ", ") + "."
	if len(names) == 0 {
		offer = "There are no tools in this run; answer in text."
	}
	for _, r := range p.removed {
		if r.Name == name || strings.EqualFold(r.Name, calledName(name)) {
			return tool.Deniedf("The tool %s is not allowed here (%s). %s", r.Name, r.Rule, offer)
		}
	}
	if near := texts.Nearest(name, names); near != "" {
		offer = "Did you mean " + near + "? " + offer
	}
	return tool.Errorf("There is no tool named %q. %s", texts.Line(p.scope.Secrets.Mask(name), 80), offer)
}
