package api

import (
	"time"

	"chela/internal/core/approval"
	"chela/internal/host/sandbox"
	"chela/internal/store"
)

// The operations on the sandbox, its grants and the marks of untrusted text.
var (
	GetSandbox  = Op[SandboxQuery, SandboxReport]{Name: "chela.sandbox", Needs: Read}
	AddGrant    = Op[GrantRequest, Grant]{Name: "chela.sandbox.allow", Needs: Admin, Detached: true}
	RemoveGrant = Op[SandboxTarget, []Grant]{Name: "chela.sandbox.remove", Needs: Admin, Detached: true}
	LiftMark    = Op[SandboxTarget, Mark]{Name: "chela.sandbox.unmark", Needs: Admin, Detached: true}
)

// SandboxQuery selects an agent, and one of its sessions. With no session, a report describes the agent's main session
// and lists the grants, marks and hosts of all.
type SandboxQuery struct {
	AgentQuery
	SessionKey string `json:"sessionKey,omitempty"`
}

// GrantRequest opens something to one session if it names one, and otherwise to the agent from now on.
type GrantRequest struct {
	SandboxQuery
	approval.Grant
}

// SandboxTarget names a grant by its id or its target, or a mark by its session or the path of its note.
type SandboxTarget struct {
	SandboxQuery
	Target string `json:"target,omitempty"`
	// Exact removes only the session's own grant if the query names a session, and otherwise only the agent's.
	Exact bool `json:"exact,omitempty"`
}

// Grant is a stored grant with its id.
type Grant struct {
	store.Grant
	ID string `json:"id"`
}

// Mark is a session that holds untrusted text, or a note that such a session has written to.
type Mark struct {
	SessionKey string    `json:"sessionKey,omitempty"`
	Note       string    `json:"note,omitempty"`
	Source     string    `json:"source"`
	UpdatedAt  time.Time `json:"updatedAt,omitzero"`
}

// Reach is a host or a class of hosts, with what commands may do there and why.
type Reach struct {
	Host   string `json:"host"`
	Access string `json:"access"` // "open", "download" or "closed"
	Reason string `json:"reason"`
}

// SandboxReport says what an agent's tools see, change and reach, and why.
type SandboxReport struct {
	// Begun is false if there is no such session yet.
	Begun      bool   `json:"begun"`
	Agent      string `json:"agent"`
	SessionKey string `json:"sessionKey"`
	sandbox.Enforcement
	// Untrusted is the mark of that session.
	Untrusted string          `json:"untrusted,omitempty"`
	Files     []sandbox.Zone  `json:"files"`
	Network   []Reach         `json:"network"`
	Grants    []Grant         `json:"grants"`
	Marks     []Mark          `json:"marks"`
	Hosts     []store.HostUse `json:"hosts"` // those that commands reached or were refused, the latest first
}
