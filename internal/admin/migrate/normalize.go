package migrate

import (
	"slices"
	"strings"

	"chela/internal/chat/platforms"
	"chela/internal/config"
	"chela/internal/config/json5"
)

// normalize rewrites settings that older releases or people wrote in another form, where their meaning is clear.
func (c *converter) normalize() {
	for _, name := range platforms.ForConfig().IDs() {
		if old := find(c.root, name); old != nil && old.Kind == json5.Object && find(c.root, "channels", name) == nil {
			put(c.root, take(c.root, name), "channels", name)
		}
	}
	c.normalizeSingleAgent()
	c.normalizeVariableNames()
	c.normalizeProviders()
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
	walk(nodePath{c.root}, func(t nodePath) {
		n := t.last()
		names := n.Key == "agentId" || slices.Equal(t.keys(), []string{"agents", "list", "", "id"})
		if names && n.Kind == json5.String && t[1].Key != "skills" && !strings.Contains(n.Text, "${") {
			n.Text = agentID(n.Text)
		}
	})
}

// normalizeSingleAgent moves the agent section of early releases to agents.defaults. Only the settings that mean the
// same there are moved.
func (c *converter) normalizeSingleAgent() {
	for _, key := range []string{"model", "models", "workspace", "userTimezone", "thinkingDefault", "timeoutSeconds", "heartbeat", "sandbox"} {
		if find(c.root, "agents", "defaults", key) == nil {
			put(c.root, take(c.root, "agent", key), "agents", "defaults", key)
		}
	}
	if old := find(c.root, "agent"); old != nil && old.Kind == json5.Object && len(old.Children) == 0 {
		cut(c.root, old)
	}
}

// normalizeVariableNames rewrites OpenClaw's other ways to take a credential from a variable as ${NAME}. They are
// $NAME, two older prefixes, and a bare name as a provider's key. chela would otherwise send that text as the key.
func (c *converter) normalizeVariableNames() {
	walk(nodePath{c.root}, func(t nodePath) {
		n, keys := t.last(), t.keys()
		if n.Kind != json5.String || len(keys) < 2 {
			return
		}
		written := strings.TrimSpace(n.Text)
		if keys[0] == "models" && n.Key == "apiKey" && isVariableName(written) && !namesAWSCredentials(written) && c.theirs.Env[written] != "" {
			n.Text = "${" + written + "}"
		}
		if !config.IsCredential(n.Key) && keys[len(keys)-2] != "headers" {
			return
		}
		for _, prefix := range []string{"$", "secretref-env:", "__env__:"} {
			if name, ok := strings.CutPrefix(written, prefix); ok && isVariableName(name) {
				n.Text = "${" + name + "}"
			}
		}
	})
}

func isVariableName(text string) bool {
	const capitals = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	return text != "" && strings.Contains(capitals, text[:1]) && strings.Trim(text, capitals+"0123456789_") == ""
}

// agentID returns the id under which OpenClaw keeps an agent's files, in which each run of invalid characters becomes
// a hyphen. If the id is valid already or would become empty, it is returned as written.
func agentID(written string) string {
	lower := strings.ToLower(strings.TrimSpace(written))
	parts := strings.FieldsFunc(lower, func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') && r != '_' && r != '-' })
	if id := strings.Trim(strings.Join(parts, "-"), "-"); id != "" && strings.Join(parts, "") != lower {
		return id
	}
	return written
}
