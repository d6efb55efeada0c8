// Package approval describes what the owner is asked to allow, and the decisions that answer it.
package approval

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Timeout is how long a request waits before silence counts as a no.
const Timeout = 30 * time.Minute

// Decision is an answer to a Request.
type Decision string

// The decisions. The zero Decision means that none was made, which is a no.
const (
	AllowOnce Decision = "allow-once"
	// AllowSession is offered only for grants, which then last until the session gets a new transcript.
	AllowSession Decision = "allow-session"
	AllowAlways  Decision = "allow-always"
	Deny         Decision = "deny"
)

// ParseDecision reads a decision as a person typed it.
func ParseDecision(word string) (Decision, error) {
	switch strings.ToLower(strings.TrimSpace(word)) {
	case "allow-once", "allow", "once", "yes", "y":
		return AllowOnce, nil
	case "allow-session", "session", "s":
		return AllowSession, nil
	case "allow-always", "always", "a":
		return AllowAlways, nil
	case "deny", "no", "n":
		return Deny, nil
	}
	return "", fmt.Errorf("%q is not a decision; use allow-once, allow-session, allow-always or deny", word)
}

// Allows reports whether the decision is a yes.
func (d Decision) Allows() bool { return d == AllowOnce || d == AllowSession || d == AllowAlways }

// Request is something that waits for the owner's decision. A tool fills in the first group of fields.
type Request struct {
	Kind    string `json:"kind"`              // "exec", "file", "config", ...
	Summary string `json:"summary"`           // one line for people
	Command string `json:"command,omitempty"` // all of what would be done; it is shown whole
	Cwd     string `json:"cwd,omitempty"`
	// Warning is a sentence on a danger that the command does not show, such as OutsideSandbox.
	Warning string `json:"warning,omitempty"`
	// Always is what allow-always adds to the agent's allowlist. With none, that decision is not offered.
	Always []Rule `json:"always,omitempty"`
	// Grants are what a yes opens: for this call, for the session, or for the agent from now on.
	Grants []Grant `json:"grants,omitempty"`

	ID               string     `json:"id"`
	AgentID          string     `json:"agentId,omitempty"`
	SessionKey       string     `json:"sessionKey,omitempty"`
	RunID            string     `json:"runId,omitempty"`
	AllowedDecisions []Decision `json:"allowedDecisions"`
	AlwaysCovers     string     `json:"alwaysCovers,omitempty"` // a sentence on what allow-always would allow
	CreatedAt        time.Time  `json:"createdAt"`
	ExpiresAt        time.Time  `json:"expiresAt"`
}

// Rule is an entry of an allowlist. It has a Pattern or a Command.
type Rule struct {
	// Pattern is a glob on a program's path, or a bare name. It allows any arguments.
	Pattern string `json:"pattern,omitempty"`
	// Command allows exactly this command, in the folder Cwd.
	Command string `json:"command,omitempty"`
	Cwd     string `json:"cwd,omitempty"`
	// Elevated lets Command run outside the sandbox too.
	Elevated bool `json:"elevated,omitempty"`
}

// Opened returns the request with its id, its allowed decisions and its deadline filled in.
func (r Request) Opened(timeout time.Duration) Request {
	r.ID, r.CreatedAt = strings.ToLower(rand.Text()[:8]), time.Now()
	r.ExpiresAt = r.CreatedAt.Add(timeout)
	switch {
	case len(r.AllowedDecisions) > 0:
	case len(r.Grants) > 0:
		r.AllowedDecisions = []Decision{AllowOnce, AllowSession, AllowAlways, Deny}
	case len(r.Always) > 0:
		r.AllowedDecisions = []Decision{AllowOnce, AllowAlways, Deny}
	default:
		r.AllowedDecisions = []Decision{AllowOnce, Deny}
	}
	if r.Offers(AllowAlways) {
		r.AlwaysCovers = r.describeAlways()
	}
	return r
}

// Offers reports whether d is among the request's decisions.
func (r Request) Offers(d Decision) bool { return slices.Contains(r.AllowedDecisions, d) }

// Encode returns the text that the store keeps for a rule.
func (r Rule) Encode() string {
	data, _ := json.Marshal(r) // strings always encode
	return string(data)
}

// DecodeRule parses the text that Encode returns.
func DecodeRule(text string) (r Rule, ok bool) {
	ok = json.Unmarshal([]byte(text), &r) == nil
	return r, ok
}

// ID is a short name for a rule.
func (r Rule) ID() string {
	sum := sha256.Sum256([]byte(r.Encode()))
	return fmt.Sprintf("%x", sum[:4])
}
