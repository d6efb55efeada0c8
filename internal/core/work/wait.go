package work

import (
	"encoding/json"
	"strings"
	"time"
)

// SubagentKey returns the key of a sub-agent's session.
func SubagentKey(agent, id string) string { return SessionKey(agent, "subagent:"+id) }

// IsSubagent reports whether key has the form of a sub-agent's.
func IsSubagent(key string) bool { return strings.HasPrefix(NameOf(key), "subagent:") }

// Wait is the question of a call that waits for a program, and not for a person.
type Wait struct {
	// For is the input whose outcome ends the wait.
	For   string    `json:"waitsFor"`
	Until time.Time `json:"until"`
	// Client is set if the call is for an API client to make. It maps the model's names for the
	// client's tools to the client's own.
	Client map[string]string `json:"client,omitempty"`
	Tool   string            `json:"tool,omitempty"` // the client's name for the tool that asks
}

// Question encodes the wait for a tool's result.
func (w Wait) Question() json.RawMessage {
	question, _ := json.Marshal(w) // strings and a time always encode
	return question
}

// ParseWait reports whether a parked run's question is a Wait.
func ParseWait(question []byte) (w Wait, ok bool) {
	ok = json.Unmarshal(question, &w) == nil && w.For != ""
	return w, ok
}
