package config

import (
	"path"
	"slices"
	"strings"
)

// ToolGroup returns the built-in names that group:ID stands for. Names that only OpenClaw has are
// there too, so that its policies load and no other source can take a name that they speak of.
// The groups that go by a tool's source are known, and have no names.
func ToolGroup(id string) (names []string, known bool) {
	switch id {
	case "fs":
		return []string{"read", "write", "edit", "apply_patch", "glob", "grep"}, true
	case "runtime":
		return []string{"exec", "process", "code_execution"}, true
	case "web":
		return []string{"web_search", "web_fetch", "x_search"}, true
	case "memory":
		return []string{"memory_search", "memory_get"}, true
	case "sessions":
		return []string{"sessions_list", "sessions_history", "sessions_send", "sessions_spawn", "sessions_yield", "sessions_search", "subagents", "session_status"}, true
	case "messaging":
		return []string{"message"}, true
	case "automation":
		return []string{"cron", "gateway"}, true
	case "ui":
		return []string{"browser", "canvas"}, true
	case "openclaw":
		for _, part := range []string{"fs", "runtime", "web", "memory", "sessions", "messaging", "automation", "ui"} {
			some, _ := ToolGroup(part)
			names = append(names, some...)
		}
		return append(names, "skill_search"), true
	}
	return nil, slices.Contains([]string{"plugins", "mcp", "lsp", "client", "nodes", "agents", "media"}, id)
}

// BuiltInTools lists the names that no other source may use.
func BuiltInTools() []string {
	names, _ := ToolGroup("openclaw")
	return append(names, "lsp", "tool_search", "tool_call")
}

func (l *loader) finishTools() {
	l.checkPolicy(l.root.find("gateway", "tools"))
	l.checkTools(l.root.find("tools"))
	for _, agent := range slices.Concat(l.root.find("agents", "list").items(), l.root.find("agents", "entries").items()) {
		l.checkTools(agent.find("tools"))
	}
	l.finishSearch()
}

func (l *loader) checkTools(tools *node) {
	senders := tools.find("toolsBySender").items()
	for _, n := range slices.Concat([]*node{tools, tools.find("subagents", "tools")}, tools.find("byProvider").items(), senders) {
		l.checkPolicy(n)
	}
	seen := map[string]bool{}
	for _, n := range senders {
		key := senderKey(n.key)
		kind, rest, _ := strings.Cut(key, ":")
		switch channel, id, _ := strings.Cut(rest, ":"); {
		case seen[key]:
			l.fail(n, "names the same sender as an earlier key; join the two")
		case key == everyone || key == guests:
		case kind == "e164" || kind == "username" || kind == "name":
			l.fail(n, "chela knows senders only by their id; write channel:CHANNEL:ID or id:ID")
		case kind == "id" && rest != "", kind == "channel" && channel != "" && id != "":
			if strings.Contains(rest, "*") {
				l.fail(n, `an id is not a pattern; write "guests" or "*" for many senders`)
			}
		default:
			l.fail(n, `names no sender; write channel:CHANNEL:ID, id:ID, "guests" or "*"`)
		}
		seen[key] = true
	}
}

func (l *loader) checkPolicy(policy *node) {
	for _, list := range []string{"allow", "alsoAllow", "deny"} {
		for _, n := range policy.find(list).items() {
			entry := strings.ToLower(strings.TrimSpace(n.text))
			id, isGroup := strings.CutPrefix(entry, "group:")
			_, known := ToolGroup(id)
			_, badGlob := path.Match(entry, "")
			switch {
			case isGroup && !known:
				l.fail(n, "there is no group %s; %s", displayValue(n), suggestChoice(id, groupNames()))
			case isGroup || list != "deny" || l.isServer(entry):
			case badGlob != nil || strings.ContainsAny(entry, ", :"):
				l.fail(n, "%s can match no tool; give each name, group:NAME or glob as an item of its own", displayValue(n))
			case meantTool(entry) != "":
				l.fail(n, "%s would deny nothing; did you mean %s? (For a tool that really has this name, write %q.)", displayValue(n), meantTool(entry), entry+"*")
			}
		}
	}
}

func (l *loader) isServer(name string) bool {
	return slices.ContainsFunc(l.root.find("mcp", "servers").items(), func(n *node) bool { return strings.EqualFold(n.key, name) })
}

// DoubtTool says why an entry of a list of tools may match nothing, or returns "".
func DoubtTool(entry string) string {
	entry = strings.ToLower(strings.TrimSpace(entry))
	id, isGroup := strings.CutPrefix(entry, "group:")
	_, known := ToolGroup(id)
	_, badGlob := path.Match(entry, "")
	switch meant := meantTool(entry); {
	case isGroup && !known:
		return "is no group; " + suggestChoice(id, groupNames())
	case badGlob != nil:
		return "is not a valid pattern"
	case isGroup, strings.ContainsAny(entry, "*?["), strings.Contains(entry, "__"), slices.Contains(BuiltInTools(), entry), slices.Contains(otherToolNames(), entry):
		return ""
	case meant != "":
		return "is no built-in tool; did you mean " + meant + "?"
	}
	return "is no built-in tool, so it counts only if a plugin or an MCP server has that name; `chela tools` lists them"
}

func groupNames() []string {
	return strings.Fields("fs runtime web memory sessions messaging automation openclaw plugins mcp lsp client")
}

// otherToolNames are further names that policies understand.
func otherToolNames() []string {
	return []string{"bash", "sessions", "apply-patch", "automations", "bundle-mcp"}
}

// meantTool returns what a policy entry is one slip away from. It is strict, because the names of
// plugins' and clients' tools are not known yet.
func meantTool(entry string) string {
	names := append(BuiltInTools(), "bundle-mcp")
	if slices.Contains(names, entry) || strings.ContainsAny(entry, "*?[") || strings.Contains(entry, "__") ||
		slices.Contains(otherToolNames(), entry) {
		return ""
	}
	if _, known := ToolGroup(entry); known && !slices.Contains([]string{"nodes", "agents", "media"}, entry) {
		return "group:" + entry
	}
	if entry == "shell" {
		return "exec"
	}
	if i := slices.IndexFunc(names, func(name string) bool { return oneSlip(entry, name) }); i >= 0 {
		return names[i]
	}
	return ""
}

// oneSlip reports whether a and b differ by a letter that is added, lost, changed or swapped.
func oneSlip(a, b string) bool {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return len(a) <= 1 && len(b) <= 1 || len(a) == 2 && len(b) == 2 && a[0] == b[1] && a[1] == b[0]
}
