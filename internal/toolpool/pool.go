// Package toolpool decides which tools a run has, and is the one way in which they are called.
package toolpool

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"chela/internal/config"
	"chela/internal/llm"
	"chela/internal/secret"
	"chela/internal/texts"
	"chela/internal/tool"
	"chela/internal/tools/toolkit"
)

// Options says what a pool allows, and where and how far its results are cut.
type Options struct {
	Policies []config.NamedPolicy // a tool must pass every one
	Hooks    []Hook               // the first is the outermost
	Secrets  *secret.Set
	Place    tool.Place
}

// Removal is a tool that is not in the pool, with the config rule that took it out.
type Removal struct{ Name, Rule string }

// Pool is the tools of one run. It is safe for concurrent use.
type Pool struct {
	tools   []tool.Tool // sorted by name
	removed []Removal
	scope   toolkit.Scope
	place   tool.Place
	hooks   []Hook
}

// New applies the policies to tools. Of two tools with one name, the first stays.
func New(tools []tool.Tool, opts Options) *Pool {
	sorted := slices.Clone(tools)
	slices.SortStableFunc(sorted, func(a, b tool.Tool) int { return strings.Compare(a.Name, b.Name) })
	p := &Pool{place: opts.Place, hooks: opts.Hooks, scope: toolkit.Scope{Secrets: opts.Secrets}}
	for _, t := range slices.CompactFunc(sorted, func(a, b tool.Tool) bool { return a.Name == b.Name }) {
		if rule := removedBy(opts.Policies, t.Name); rule != "" {
			p.removed = append(p.removed, Removal{Name: t.Name, Rule: rule})
			p.scope.Withheld = append(p.scope.Withheld, t.Name)
		} else {
			p.tools = append(p.tools, t)
		}
	}
	return p
}

// Specs describes the tools to a model, sorted by name.
func (p *Pool) Specs() []llm.ToolSpec {
	var specs []llm.ToolSpec
	for _, t := range p.tools {
		specs = append(specs, t.ToolSpec)
	}
	return specs
}

// Names lists the tools in the pool, sorted.
func (p *Pool) Names() []string {
	names := make([]string, len(p.tools))
	for i, t := range p.tools {
		names[i] = t.Name
	}
	return names
}

// Removed lists the tools that policy took out, sorted by name.
func (p *Pool) Removed() []Removal { return slices.Clone(p.removed) }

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
	defer func() {
		if cause := recover(); cause != nil {
			result = tool.Errorf("The tool %s crashed (%v). It may have done part of its work; check before trying again.", t.Name, cause)
		}
	}()
	args, notes, err := checkArguments(t.ToolSpec, call.Arguments)
	if err != nil {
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

func through(ctx context.Context, hooks []Hook, t tool.Tool, call tool.Call) tool.Result {
	if len(hooks) > 0 {
		return hooks[0](ctx, call, func(ctx context.Context, call tool.Call) tool.Result { return through(ctx, hooks[1:], t, call) })
	}
	result, err := t.Run(ctx, call)
	if err != nil {
		result.IsError = true
		result.Content = append(slices.Clip(result.Content), llm.Text(fmt.Sprintf("%s failed: %v", t.Name, err)))
	}
	return result
}

// find takes the exact name first, so that a real tool named like an alias stays reachable.
func (p *Pool) find(name string) (tool.Tool, bool) {
	i := slices.IndexFunc(p.tools, func(t tool.Tool) bool { return t.Name == name })
	if i < 0 && !slices.Contains(p.scope.Withheld, name) {
		name = calledName(name)
		i = slices.IndexFunc(p.tools, func(t tool.Tool) bool { return strings.EqualFold(t.Name, name) })
	}
	if i < 0 {
		return tool.Tool{}, false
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
	names := p.Names()
	offer := "The tools are: " + strings.Join(names, ", ") + "."
	if len(names) == 0 {
		offer = "There are no tools in this run; answer in text."
	}
	for _, r := range p.removed {
		if r.Name == name || strings.EqualFold(r.Name, calledName(name)) {
			return tool.Errorf("The tool %s is not allowed here (%s). %s", r.Name, r.Rule, offer)
		}
	}
	if near := texts.Nearest(name, names); near != "" {
		offer = "Did you mean " + near + "? " + offer
	}
	return tool.Errorf("There is no tool named %q. %s", texts.Line(p.scope.Secrets.Mask(name), 80), offer)
}
