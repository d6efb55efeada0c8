package api

import (
	"chela/internal/core/approval"
	"chela/internal/host/sandbox"
)

// The operations on approvals and allowlists.
var (
	ListApprovals = Op[string, []approval.Request]{Name: "chela.approvals", Needs: Approvals} // The request is a session key, or "" for all sessions.
	Decide        = Op[DecideRequest, string]{Name: "chela.decide", Needs: Approvals}         // The result is a reply for a person.
	GetExecPolicy = Op[string, ExecPolicy]{Name: "chela.execPolicy", Needs: Read}             // The request is an agent's id.
	GetAllowlist  = Op[string, []AllowlistEntry]{Name: "chela.allowlist", Needs: Read}        // The request is an agent's id.
	Allow         = Op[AllowlistEntry, AllowlistEntry]{Name: "chela.allow", Needs: Admin, Detached: true}
	Disallow      = Op[AllowlistEntry, []AllowlistEntry]{Name: "chela.disallow", Needs: Admin, Detached: true}
)

// DecideRequest is the local user's answer to an approval request.
type DecideRequest struct {
	ID       string            `json:"id"`
	Decision approval.Decision `json:"decision"`
	// Follow makes a process that has no gateway wait until the resumed run ends or asks again.
	Follow bool `json:"follow,omitempty"`
}

// EveryAgent stands for an agent's id in the rules that all agents share.
const EveryAgent = "*"

// AllowlistEntry is a rule of an agent's allowlist.
type AllowlistEntry struct {
	Agent string `json:"agent"`
	approval.Rule
	ID string `json:"id"`
}

// ExecPolicy holds the settings that decide whether, and where, the commands of an agent's main session run.
type ExecPolicy struct {
	Agent     string           `json:"agent"`
	Security  string           `json:"security"`
	Ask       string           `json:"ask"`
	Host      string           `json:"host"`
	Elevated  bool             `json:"elevated"`
	SafeBins  []string         `json:"safeBins"`
	Allowlist []AllowlistEntry `json:"allowlist"`
	Mode      string           `json:"sandboxMode"`
	Sandbox   sandbox.Report   `json:"sandbox"`
}
