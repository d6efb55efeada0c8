package toolpool

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"chela/internal/config"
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
		names, _ := config.ToolGroup(id)
		return id == "lsp" || len(names) == 0 && !reserved(id)
	})
}

// removedBy names the rule that keeps a tool out, or returns "".
func (o Options) removedBy(m member) string {
	return cmp.Or(o.denied(m), o.unauthorised(m), o.unlisted(m), o.filtered(m))
}

// denied heeds the name that a renamed tool came with too.
func (o Options) denied(m member) string {
	original := m.Tool
	original.Name = m.ownName
	denial := func(entries []string) string {
		if entry := firstMatch(entries, m.Tool); entry != "" || m.Name == m.ownName {
			return entry
		}
		return firstMatch(entries, original)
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
	case m.Name == "gateway" && o.Guest:
		return "only the owner may use it, whatever policy says"
	case m.Name == "gateway" && o.Nested:
		return "a sub-agent may not use it"
	case o.Guest && firstMatch([]string{"group:web", "group:client"}, m.Tool) == "" && firstMatch(o.Grants, m.Tool) == "":
		return "the sender is a guest, and tools.toolsBySender does not grant it"
	}
	return ""
}

// unlisted passes a client's tools: they run on its side, and no list could know their names.
func (o Options) unlisted(m member) string {
	for _, policy := range o.Policies {
		switch {
		case m.Source == tool.FromClient, firstMatch(policy.AlsoAllow, m.Tool) != "":
		case policy.Profile != "" && firstMatch(profile(policy.Profile), m.Tool) == "":
			return fmt.Sprintf("%s.profile is %q", policy.Key, policy.Profile)
		case len(policy.Allow) > 0 && firstMatch(policy.Allow, m.Tool) == "":
			return policy.Key + ".allow does not list it"
		}
	}
	return ""
}

func (o Options) filtered(m member) string {
	switch f := o.Filter; {
	case f.Simple && !slices.Contains([]string{"exec", "read", "edit"}, m.Name):
		return "simple mode keeps only exec, read and edit"
	case f.NoMCP && m.Source == tool.FromMCP:
		return "this run has no MCP tools"
	case f.Allow != nil && firstMatch(f.Allow, m.Tool) == "":
		return "this run's allow list does not have it"
	case f.Ceiling != nil && !slices.ContainsFunc(f.Ceiling, func(name string) bool { return strings.EqualFold(name, m.Name) }):
		return "the run that made this one does not have it"
	}
	return ""
}

func firstMatch(entries []string, t tool.Tool) string {
	if i := slices.IndexFunc(entries, func(entry string) bool { return matches(canonical(entry), t) }); i >= 0 {
		return entries[i]
	}
	return ""
}

func matches(entry string, t tool.Tool) bool {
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
	}
	if id, ok := strings.CutPrefix(entry, "group:"); ok {
		names, _ := config.ToolGroup(id)
		return slices.Contains(names, name)
	}
	// No tool's name is a path, so a slash in one must not stop a star.
	matched, _ := path.Match(entry, strings.ReplaceAll(name, "/", "_"))
	return matched || entry == name || t.Origin != "" && strings.EqualFold(entry, t.Origin) && !reserved(entry)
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

// profile lists what a preset allows. An unknown one allows nothing, since a typo must not widen access.
func profile(name string) []string {
	switch canonical(name) {
	case "full":
		return []string{"*"}
	case "coding":
		return []string{"group:fs", "group:runtime", "group:web", "group:sessions", "group:memory", "cron", "skill_search", "group:mcp", "group:lsp"}
	case "messaging":
		return []string{"message", "sessions_list", "sessions_history", "sessions_send", "session_status", "group:mcp"}
	case "minimal":
		return []string{"session_status"}
	}
	return nil
}
