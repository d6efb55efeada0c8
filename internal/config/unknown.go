package config

import (
	_ "embed"
	"reflect"
	"slices"
	"strings"

	"chela/internal/base/texts"
)

// These tables are searched as text, so that they cost nothing until a key is unknown. Each line has a key, a colon
// and a list of words. In a key, * stands for a name that the user chooses.
var (
	//go:embed keys/openclaw.txt
	openclawKeys string
	//go:embed keys/restrictions.txt
	restrictions string
)

// openclawTables returns the two tables that have the rows for a key. A chat platform brings its own.
func (c *Config) openclawTables(key string) (keys, restricted string) {
	for _, p := range c.Platforms {
		if strings.HasPrefix(key+".", "channels."+p.ID+".") {
			return p.OpenClawKeys, p.OpenClawRestrictions
		}
	}
	return openclawKeys, restrictions
}

func tableRow(table, key string) ([]string, bool) {
	_, rest, found := strings.Cut(table, "\n"+key+":")
	line, _, _ := strings.Cut(rest, "\n")
	return strings.Fields(line), found
}

// tableKey returns the key under which the tables list n. They treat agents.list as agents.entries, an agent's tools
// as the global tools, and a channel's account as the channel.
func tableKey(n *node) string {
	if n.parent == nil {
		return ""
	}
	key, above := n.key, tableKey(n.parent)
	switch {
	case n.userNamed && strings.HasPrefix(above, "channels.") && strings.HasSuffix(above, ".accounts"):
		return strings.TrimSuffix(above, ".accounts")
	case n.userNamed || n.parent.kind == kindList:
		key = "*"
	case key == "memorySearch" && strings.HasPrefix(above, "agents."):
		return "memory.search"
	case above == "agents" && key == "list":
		key = "entries"
	case above == "agents.entries.*" && key == "tools":
		return key
	}
	return strings.TrimPrefix(above+"."+key, ".")
}

// matchKeyCase reports whether n's key is among names, ignoring case. If so, it gives the key that name's letter
// case.
func matchKeyCase(n *node, names []string) bool {
	i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, n.key) })
	if i >= 0 {
		n.key = names[i]
	}
	return i >= 0
}

// unknownKey reports a key that matches none of fields.
func (d decoder) unknownKey(n *node, fields []field, parent field) {
	d.collectSecrets(n, false)
	if n.parent.parent == nil && (n.key == "$schema" || n.key == "meta" || n.key == "wizard") {
		return // notes that editors and OpenClaw keep, not settings
	}
	if d.tooManyUnknownKeys(n) {
		return
	}
	keys, _ := d.cfg.openclawTables(tableKey(n.parent))
	openclaw, _ := tableRow(keys, tableKey(n.parent))
	if matchKeyCase(n, openclaw) || slices.Contains(openclaw, "*") {
		before := len(d.errors.list)
		if d.checkIgnored(n); len(d.errors.list) == before {
			d.warnings.add(problemAt(n, Unsupported, "an OpenClaw setting that chela lacks, so it is ignored"))
		}
		return
	}

	if n.parent.parent == nil && strings.EqualFold(n.key, "mcpServers") {
		d.reportTypo(n, false, "unknown key; chela reads MCP servers from mcp.servers, so write mcp: {servers: {...}} with the same entries")
		return
	}
	names := names(fields)
	near := texts.Nearest(n.key, slices.Concat(names, openclaw))
	d.suggestTypo(n, names, openclaw)
	message := "unknown key; `chela config schema` lists the known ones"
	access := isAccessKey(n.key) || isAccessKey(near) || resemblesAccess(n, near)
	guarded := parent.access
	if i := slices.Index(names, near); i >= 0 {
		access, guarded = isAccessKey(n.key) || fields[i].under(parent).access, false
	}
	if first, _, dotted := strings.Cut(n.key, "."); dotted && slices.Contains(names, first) {
		message = "unknown key; in the file, write each part of a dotted key as an object of its own"
		access = access || slices.ContainsFunc(strings.Split(n.key, "."), isAccessKey)
	} else if near != "" {
		message = "unknown key; did you mean " + near + "?"
	}
	switch access = access || hasAccessKey(n) || guarded && looksLikeRestriction(n); {
	case isOtherChannel(n, near) && near == "":
		d.warnings.add(problemAt(n, Unsupported, "a channel that chela lacks, so it is ignored"))
	case isOtherChannel(n, near):
		d.reportTypo(n, false, message)
	case guarded && !access && !isJudgedByName(n):
		p := accessProblem(n, message)
		p.harmless = slices.Contains([]string{"tools", "tools.web", "tools.web.search", "tools.web.fetch"}, tableKey(n.parent))
		d.errors.add(p)
	default:
		d.reportTypo(n, access, message)
	}
}

// maxUnknownKeys bounds the time spent guessing what unknown keys were meant to be.
const maxUnknownKeys = 5000

func (d decoder) tooManyUnknownKeys(n *node) bool {
	if d.unknownKeys++; d.unknownKeys == maxUnknownKeys+1 {
		d.fail(n, "the config has more than 5,000 unknown keys; check that it is the right file")
	}
	return d.unknownKeys > maxUnknownKeys
}

// checkIgnored searches a setting that chela does not read for what is unsafe to ignore: restrictions and misspelt
// access keys.
func (d decoder) checkIgnored(n *node) {
	keys, restricted := d.cfg.openclawTables(tableKey(n))
	if d.unknownKeys > maxUnknownKeys || d.refuseRestriction(n, restricted) {
		return
	}
	if n.kind.isScalar() && n.text != "false" && n.text != "off" && strings.Contains(restricted, "\n"+tableKey(n)+".") {
		d.expect(n, kindObject) // such as sandbox: true
	}
	if len(n.children) == 0 {
		return
	}
	names, known := tableRow(keys, tableKey(n))
	if !known && n.kind == kindObject {
		return
	}
	for _, child := range n.children {
		if n.kind == kindList || matchKeyCase(child, names) {
			d.checkIgnored(child)
		} else if slices.Contains(names, "*") {
			child.userNamed = true
			d.checkIgnored(child)
		} else if d.tooManyUnknownKeys(child) {
			return
		} else if near := texts.Nearest(child.key, names); !isAccessKey(child.key) && (isAccessKey(near) || hasRow(restricted, tableKey(n)+"."+near)) {
			d.reportTypo(child, true, "unknown key; did you mean "+near+"?")
		}
	}
}

func hasRow(table, key string) bool {
	_, ok := tableRow(table, key)
	return ok
}

// refuseRestriction reports an error, and returns true, if n asks for a restriction that chela would not apply.
func (d decoder) refuseRestriction(n *node, restricted string) bool {
	harmless, ok := tableRow(restricted, tableKey(n))
	if !ok || n.kind == kindNull || n.text == "" && len(n.children) == 0 ||
		slices.Contains(harmless, strings.ToLower(strings.TrimSpace(n.text))) {
		return false
	}
	advice := "remove it"
	if len(harmless) > 0 {
		advice = "set it to " + strings.Join(harmless, " or ")
	}
	d.errors.add(problemAt(n, UnsupportedRestriction, "chela lacks this restriction, and ignoring it could widen access; to run without it, %s", advice))
	return true
}

func accessKeys() []string {
	return []string{"tools", "allow", "deny", "auth", "sandbox", "security", "ask", "workspaceOnly", "toolsBySender",
		"allowFrom", "groupAllowFrom", "ownerAllowFrom", "dmPolicy", "groupPolicy", "tls", "tlsFingerprint"}
}

func isAccessKey(key string) bool {
	return slices.ContainsFunc(accessKeys(), func(name string) bool { return strings.EqualFold(name, key) })
}

// resemblesAccess reports whether n looks like a tool policy that is both misspelt and in the wrong place.
func resemblesAccess(n *node, near string) bool {
	return near == "" && len(n.children) > 0 && texts.Nearest(n.key, []string{"tools", "allow", "deny"}) != ""
}

// hasAccessKey reports whether there is an access setting below n.
func hasAccessKey(n *node) bool {
	return slices.ContainsFunc(n.children, func(child *node) bool { return isAccessKey(child.key) || hasAccessKey(child) })
}

// IsUnsupported reports whether a dotted key is one of OpenClaw's settings that chela does not read, or lies below one.
func (c *Config) IsUnsupported(key string) bool {
	path, _ := parsePath(key) // a malformed key is not one of OpenClaw's
	s, above := newSchema(c.Platforms), ""
	for i, at := range path {
		holder := s.canonical(path[:i])
		if holder == nil {
			return false
		}
		name := "*"
		if holder.Kind() == reflect.Struct {
			if _, ours := s.lookup(holder, at.key); !ours {
				keys, _ := c.openclawTables(above)
				theirs, _ := tableRow(keys, above)
				return above == "channels" || slices.ContainsFunc(theirs, func(name string) bool { return strings.EqualFold(name, at.key) })
			}
			name = at.key
		}
		above = strings.TrimPrefix(above+"."+name, ".")
	}
	return false
}
