package toolpool

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"chela/internal/core/tool"
	"chela/internal/core/work"
)

// Limits is what narrows a pool beside the policies: the run's own filter, and its authority.
type Limits struct {
	Filter work.ToolFilter
	Guest  bool
	Grants []string // what policy gives a guest beyond the web tools and their own
	Nested bool
}

// Options gathers what holds for a run: the agent's policies for its model, its sender and its lane.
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
	if s.Input.Call == nil { // no model reads the list of a run that only makes a given call
		o.Window = s.Model.ContextWindow
	}
	if o.Nested {
		o.Policies = append(o.Policies, s.Agent.SubagentPolicies()...)
	}
	return o
}

// OnlyBuiltIn reports that the run is a guest's who can have no tool of a server or a plugin, so
// that none need be started for it.
func (o Options) OnlyBuiltIn() bool {
	return o.Guest && !slices.ContainsFunc(o.Grants, func(entry string) bool {
		id, _ := strings.CutPrefix(canonical(entry), "group:")
		return id == string(tool.FromLSP) || !o.BuiltIn.HasGroup(id) && !IsReserved(o.BuiltIn, id)
	})
}

// removedBy names the rule that keeps a tool out, or returns "".
func (o Options) removedBy(m member) string {
	return cmp.Or(o.denied(m), o.unauthorised(m), o.unlisted(m), o.filtered(m))
}

// denied heeds the name that a renamed tool came with too.
func (o Options) denied(m member) string {
	original := m.Tool
	original.Name, original.Group = m.ownName, o.BuiltIn.Find(canonical(m.ownName)).Group
	denial := func(entries []string) string {
		if entry := o.firstMatch(entries, m.Tool); entry != "" || m.Name == m.ownName {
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

// unlisted passes a client's tools: they run on its side, and no list could know their names.
func (o Options) unlisted(m member) string {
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
	name := canonical(t.Name)
	switch entry {
	case "bundle-mcp", "group:mcp":
		return t.Source == tool.FromMCP
	case "group:plugins": // to OpenClaw, servers are plugins too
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
	// No tool's name is a path, so a slash in one must not stop a star.
	matched, _ := path.Match(entry, strings.ReplaceAll(name, "/", "_"))
	return matched || entry == name || t.Origin != "" && strings.EqualFold(entry, t.Origin) && !IsReserved(o.BuiltIn, entry)
}

func canonical(name string) string {
	switch name = strings.ToLower(strings.TrimSpace(name)); name {
	case "bash":
		return "exec"
	case "automations":
		return "cron"
	}
	return name
}

// inProfile reports whether a preset includes a tool. An unknown preset includes none, so that a typo cannot widen access.
func inProfile(name string, t tool.Tool) bool {
	name = canonical(name)
	presets := map[string]tool.Profiles{"coding": tool.Coding, "messaging": tool.Messaging, "minimal": tool.Minimal}
	return name == "full" || t.Profiles&presets[name] != 0
}
