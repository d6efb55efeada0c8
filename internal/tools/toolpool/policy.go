package toolpool

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"chela/internal/core/llm"
	"chela/internal/core/tool"
	"chela/internal/core/work"
)

// Limits restricts a pool further than the policies do. It holds the run's own filter and its authority.
type Limits struct {
	Filter work.ToolFilter
	Guest  bool
	Grants []string // the tools that policy grants a guest, beyond the web tools and the guest's client tools
	Nested bool
}

// Options collects the agent's policies for this run's model, sender and lane.
func (s Scope) Options() Options {
	from := s.Input.From
	bySender, grants := s.Agent.SenderPolicies(from.Channel, from.ID, from.Owner)
	o := Options{
		BuiltIn:  s.BuiltIn,
		Policies: append(s.Agent.Policies(s.Model.Provider, s.Model.ID), bySender...),
		Limits:   Limits{Filter: s.Input.Options.Tools, Guest: !from.Owner, Grants: grants, Nested: s.Input.Lane == work.Nested},
		Place:    s.Place,
	}
	if search := s.Agent.Tools.ToolSearch; search.Enabled {
		o.ListBytes = search.ThresholdBytes
	}
	if s.Input.Call == nil { // a run that makes one given call sends no tool list to a model
		o.Window = s.Model.ContextWindow
		o.Routine = s.Input.Routine
	}
	if o.Nested {
		o.Policies = append(o.Policies, s.Agent.SubagentPolicies()...)
	}
	return o
}

// OnlyBuiltIn reports whether the run belongs to a guest who cannot have any tool of a server or a plugin. No server
// or plugin needs to be started for such a run.
func (o Options) OnlyBuiltIn() bool {
	return o.Guest && !slices.ContainsFunc(o.Grants, func(entry string) bool {
		id, _ := strings.CutPrefix(canonical(entry), "group:")
		return id == string(tool.FromLSP) || !o.BuiltIn.HasGroup(id) && !IsReserved(o.BuiltIn, id)
	})
}

// removedBy names the rule that keeps a tool out, or returns "".
func (o Options) removedBy(m member) string {
	return cmp.Or(o.denied(m), o.unauthorised(m), o.notAllowed(m), o.filtered(m))
}

// denied names the deny rule that matches a tool, or returns "". For a renamed tool it checks the original name too.
func (o Options) denied(m member) string {
	original := m.Tool
	original.Name, original.Group = m.originalName, o.BuiltIn.Find(canonical(m.originalName)).Group
	denial := func(entries []string) string {
		if entry := o.firstMatch(entries, m.Tool); entry != "" || m.Name == m.originalName {
			return entry
		}
		return o.firstMatch(entries, original)
	}
	for _, policy := range o.Policies {
		if entry := denial(policy.Deny); entry != "" {
			return fmt.Sprintf("%s.deny has %q", policy.Key, entry)
		}
	}
	if entry := denial(o.Filter.Deny); entry != "" {
		return fmt.Sprintf("this run denies %q", entry)
	}
	for _, prefix := range o.Filter.DenyPrefix {
		if lower := strings.ToLower(strings.TrimSpace(prefix)); lower != "" && strings.HasPrefix(strings.ToLower(m.Name), lower) {
			return fmt.Sprintf("this run denies the prefix %q", prefix)
		}
	}
	return ""
}

func (o Options) unauthorised(m member) string {
	switch {
	case m.OwnerOnly && o.Guest:
		return "only the owner may use it, whatever policy says"
	case m.OwnerOnly && o.Nested:
		return "a sub-agent may not use it"
	case o.Guest && m.Group != tool.GroupWeb && m.Source != tool.FromClient && o.firstMatch(o.Grants, m.Tool) == "":
		return "the sender is a guest, and tools.toolsBySender does not grant it"
	}
	return ""
}

// notAllowed names the profile or allow list that leaves a tool out, or returns "". A client's tools always pass,
// because they run on the client and no list could know their names.
func (o Options) notAllowed(m member) string {
	for _, policy := range o.Policies {
		switch {
		case m.Source == tool.FromClient, o.firstMatch(policy.AlsoAllow, m.Tool) != "":
		case policy.Profile != "" && !inProfile(policy.Profile, m.Tool):
			return fmt.Sprintf("%s.profile is %q", policy.Key, policy.Profile)
		case len(policy.Allow) > 0 && o.firstMatch(policy.Allow, m.Tool) == "":
			return policy.Key + ".allow does not list it"
		}
	}
	return ""
}

func (o Options) filtered(m member) string {
	switch f := o.Filter; {
	case f.Simple && m.Profiles&tool.Simple == 0:
		return "simple mode keeps only exec, read and edit"
	case f.NoMCP && m.Source == tool.FromMCP:
		return "this run has no MCP tools"
	case f.Allow != nil && o.firstMatch(f.Allow, m.Tool) == "":
		return "this run's allow list does not have it"
	case f.Ceiling != nil && !slices.ContainsFunc(f.Ceiling, func(name string) bool { return strings.EqualFold(name, m.Name) }):
		return "the run that made this one does not have it"
	}
	return ""
}

// Matches reports whether any of a policy's entries (names, groups and globs) matches a tool.
func Matches(entries []string, t tool.Tool) bool { return Options{}.firstMatch(entries, t) != "" }

func (o Options) firstMatch(entries []string, t tool.Tool) string {
	if i := slices.IndexFunc(entries, func(entry string) bool { return o.matches(canonical(entry), t) }); i >= 0 {
		return entries[i]
	}
	return ""
}

func (o Options) matches(entry string, t tool.Tool) bool {
	if t.GoesWith != "" && o.matches(entry, tool.Tool{ToolSpec: llm.ToolSpec{Name: t.GoesWith}}) {
		return true
	}
	name := canonical(t.Name)
	switch entry {
	case "bundle-mcp", "group:mcp":
		return t.Source == tool.FromMCP
	case "group:plugins": // OpenClaw counts servers as plugins
		return t.Source == tool.FromPlugin || t.Source == tool.FromMCP || t.Source == tool.FromLSP
	case "group:lsp":
		return t.Source == tool.FromLSP
	case "group:client":
		return t.Source == tool.FromClient
	case "group:openclaw":
		return t.Group != ""
	}
	if id, ok := strings.CutPrefix(entry, "group:"); ok {
		return id != "" && id == string(t.Group)
	}
	// A tool's name is not a path, so * must match a slash in it too.
	matched, _ := path.Match(entry, strings.ReplaceAll(name, "/", "_"))
	return matched || entry == name || t.Origin != "" && strings.EqualFold(entry, t.Origin) && !IsReserved(o.BuiltIn, entry)
}

func canonical(name string) string {
	switch name = strings.ToLower(strings.TrimSpace(name)); name {
	case "bash":
		return "exec"
	case "automations":
		return "cron"
	case "apply-patch":
		return "apply_patch"
	}
	return name
}

// inProfile reports whether a preset includes a tool. An unknown preset includes none, so that a typo cannot widen access.
func inProfile(name string, t tool.Tool) bool {
	name = canonical(name)
	presets := map[string]tool.Profiles{"coding": tool.Coding, "messaging": tool.Messaging, "minimal": tool.Minimal}
	return name == "full" || t.Profiles&presets[name] != 0
}
