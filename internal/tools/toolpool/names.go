package toolpool

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"chela/internal/base/texts"
	"chela/internal/core/tool"
)

const maxName = 64 // that providers take

// IsReserved reports whether a name, in any letter case or as an alias, belongs to a built-in tool.
func IsReserved(builtIn tool.Catalog, name string) bool {
	return builtIn.Find(canonical(name)).Name != ""
}

// member is a tool under the name that it has in a pool.
type member struct {
	tool.Tool
	ownName  string // the name that it came with
	onDemand bool
}

// precedence says who keeps a name that two tools want. A client has already told its caller the names.
func precedence(t tool.Tool) int {
	return slices.Index([]tool.Source{tool.BuiltIn, tool.FromLSP, tool.FromClient, tool.FromMCP, tool.FromPlugin}, t.Source)
}

// named gives each tool a name of its own, and sorts by that. It comes before policy, so a name
// does not depend on who asks. Of two built-in tools with one name, the first stays.
func named(tools []tool.Tool, builtIn tool.Catalog) []member {
	tools = slices.Clone(tools)
	slices.SortStableFunc(tools, func(a, b tool.Tool) int {
		return cmp.Or(cmp.Compare(precedence(a), precedence(b)), cmp.Compare(a.Origin, b.Origin))
	})
	var members, clashing []member
	taken := make(map[string]bool, len(tools))
	for _, t := range tools {
		m, ours := member{Tool: t, ownName: t.Name}, t.Source == tool.BuiltIn || t.Source == tool.FromLSP
		switch key := strings.ToLower(t.Name); {
		case !taken[key] && (ours || !IsReserved(builtIn, key)):
			members, taken[key] = append(members, m), true
		case !ours:
			clashing = append(clashing, m)
		}
	}
	for _, m := range clashing {
		base := plainName(cmp.Or(m.Origin, string(m.Source)) + "__" + m.Name)
		m.Name = texts.Head(base, maxName)
		for n := 2; taken[strings.ToLower(m.Name)]; n++ {
			m.Name = fmt.Sprintf("%s_%d", texts.Head(base, maxName-8), n)
		}
		members, taken[strings.ToLower(m.Name)] = append(members, m), true
	}
	slices.SortFunc(members, byName)
	return members
}

func byName(a, b member) int { return strings.Compare(a.Name, b.Name) }

func plainName(name string) string {
	return strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' || r == '-' {
			return r
		}
		return '_'
	}, name)
}
