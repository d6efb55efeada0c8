// Package approval is how a tool asks the owner before it acts, and decides which commands need that.
//
// A waiting approval is the question of a parked run, so it holds no slot and outlives a restart.
package approval

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"chela/internal/core/event"
	"chela/internal/core/work"
)

// Patience is how long a request waits before silence counts as a no.
const Patience = 30 * time.Minute

// Decision is an answer to a Request.
type Decision string

// The decisions. The zero Decision means that none was made, which is a no.
const (
	AllowOnce   Decision = "allow-once"
	AllowAlways Decision = "allow-always"
	Deny        Decision = "deny"
)

// ParseDecision reads a decision as a person typed it.
func ParseDecision(word string) (Decision, error) {
	switch strings.ToLower(strings.TrimSpace(word)) {
	case "allow-once", "allow", "once", "yes", "y":
		return AllowOnce, nil
	case "allow-always", "always", "a":
		return AllowAlways, nil
	case "deny", "no", "n":
		return Deny, nil
	}
	return "", fmt.Errorf("%q is not a decision; use allow-once, allow-always or deny", word)
}

// Allows reports whether the decision is a yes.
func (d Decision) Allows() bool { return d == AllowOnce || d == AllowAlways }

// Request is something that waits for the owner's word. A tool fills in the first group of fields.
type Request struct {
	Kind    string `json:"kind"`              // "exec", "file", "config", ...
	Summary string `json:"summary"`           // one line for people
	Command string `json:"command,omitempty"` // all of what would be done; it is shown whole
	Cwd     string `json:"cwd,omitempty"`
	// Warning is a sentence on a danger that the command does not show, such as OutsideSandbox.
	Warning string `json:"warning,omitempty"`
	// Always is what allow-always adds to the agent's allowlist. With none, that decision is not offered.
	Always []Rule `json:"always,omitempty"`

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
	// Command allows this very text, in the folder Cwd.
	Command string `json:"command,omitempty"`
	Cwd     string `json:"cwd,omitempty"`
	// Elevated lets Command run outside the sandbox too.
	Elevated bool `json:"elevated,omitempty"`
}

// Resolution is how a request ended.
type Resolution struct {
	Request  Request     `json:"request"`
	Decision Decision    `json:"decision,omitempty"` // empty if it expired or its run was stopped
	By       work.Sender `json:"by,omitzero"`
}

// FromEvent returns the request that a Parked event announces, if that is what its run waits for.
func FromEvent(e event.Event) (Request, bool) {
	if e.Kind != event.Parked {
		return Request{}, false
	}
	q, ok := ParseQuestion(json.RawMessage(e.Text))
	return q.Request, ok
}

// ResolutionOf returns what a Decided event announces.
func ResolutionOf(e event.Event) (r Resolution, ok bool) {
	ok = e.Kind == event.Decided && json.Unmarshal([]byte(e.Text), &r) == nil
	return r, ok
}

// Offers reports whether d is among the request's decisions.
func (r Request) Offers(d Decision) bool { return slices.Contains(r.AllowedDecisions, d) }

// Encode spells a rule as the store keeps it.
func (r Rule) Encode() string { return string(encode(r)) }

// DecodeRule undoes Encode.
func DecodeRule(text string) (r Rule, ok bool) {
	ok = json.Unmarshal([]byte(text), &r) == nil
	return r, ok
}

// ID is a short name for a rule.
func (r Rule) ID() string {
	sum := sha256.Sum256(encode(r))
	return fmt.Sprintf("%x", sum[:4])
}
