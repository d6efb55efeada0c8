package migrate

import (
	"slices"
	"strings"

	"chela/internal/config/json5"
)

// mendShapes rewrites what older releases or people wrote in another form, where the meaning is plain.
func (c *converter) mendShapes() {
	for _, name := range platforms() {
		if old := find(c.root, name); old != nil && old.Kind == json5.Object && find(c.root, "channels", name) == nil {
			put(c.root, take(c.root, name), "channels", name)
		}
	}
	for _, provider := range members(find(c.root, "models", "providers")) {
		if models := find(provider, "models"); models != nil && models.Kind == json5.Array {
			for _, model := range models.Children {
				if model.Kind == json5.String {
					put(model, text(model.Text), "id")
				}
			}
		}
	}
	for _, agent := range members(find(c.root, "agents", "entries")) {
		agent.Key = agentID(agent.Key)
	}
	walk(trail{c.root}, func(t trail) {
		n := t.last()
		names := n.Key == "agentId" || slices.Equal(t.keys(), []string{"agents", "list", "", "id"})
		if names && n.Kind == json5.String && t[1].Key != "skills" && !strings.Contains(n.Text, "${") {
			n.Text = agentID(n.Text)
		}
	})
}

// agentID is the id under which OpenClaw keeps an agent's files: each run of characters that an id
// cannot have becomes a hyphen. An id that needs no change, or that would be empty, stays.
func agentID(written string) string {
	lower := strings.ToLower(strings.TrimSpace(written))
	parts := strings.FieldsFunc(lower, func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') && r != '_' && r != '-' })
	if id := strings.Trim(strings.Join(parts, "-"), "-"); id != "" && strings.Join(parts, "") != lower {
		return id
	}
	return written
}
