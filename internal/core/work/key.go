package work

import (
	"errors"
	"strings"
	"unicode"
	"unicode/utf8"
)

const maxNameBytes = 512

// SessionKey makes the stable address of a session: "agent:<agent>:<name>", in lower case. A name
// that is already such an address keeps its own agent.
func SessionKey(agent, name string) string {
	name = strings.ToLower(strings.TrimSpace(name))
	if AgentOf(name) != "" {
		return name
	}
	return "agent:" + strings.ToLower(agent) + ":" + name
}

// AgentOf returns the agent that a session key belongs to, or "" if key is not a whole address.
func AgentOf(key string) string {
	agent, _ := splitKey(key)
	return agent
}

// NameOf returns what follows the agent in a session key.
func NameOf(key string) string {
	_, name := splitKey(key)
	return name
}

func splitKey(key string) (agent, name string) {
	parts := strings.SplitN(key, ":", 3)
	if len(parts) < 3 || parts[0] != "agent" || parts[2] == "" {
		return "", key
	}
	return parts[1], parts[2]
}

// ChatType says what kind of chat a session key stands for: "direct", "group" or "thread".
func ChatType(key string) string {
	name := ":" + NameOf(key)
	switch {
	case strings.Contains(name, ":thread:"), strings.Contains(name, ":topic:"):
		return "thread"
	case Shared(key):
		return "group"
	default:
		return "direct"
	}
}

// Shared reports whether several people read what is said in the session at key.
func Shared(key string) bool {
	name := ":" + NameOf(key)
	return strings.Contains(name, ":group:") || strings.Contains(name, ":channel:")
}

// CheckName refuses a session key or an id that could not be shown or logged safely.
func CheckName(name string) error {
	switch {
	case name == "":
		return errors.New("it is empty")
	case len(name) > maxNameBytes:
		return errors.New("it is longer than 512 bytes")
	case !utf8.ValidString(name), strings.ContainsFunc(name, unicode.IsControl):
		return errors.New("it holds control characters or is not UTF-8")
	}
	return nil
}

// SubagentKey returns the key of a sub-agent's session.
func SubagentKey(agent, id string) string { return SessionKey(agent, "subagent:"+id) }

// IsSubagent reports whether key has the form of a sub-agent's.
func IsSubagent(key string) bool { return strings.HasPrefix(NameOf(key), "subagent:") }
