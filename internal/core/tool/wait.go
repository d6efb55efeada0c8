package tool

import (
	"time"

	"chela/internal/core/approval"
	"chela/internal/core/llm"
)

// WaitKind says what a parked run waits for.
type WaitKind string

// The kinds of Wait. They are stored in the database.
const (
	ForApproval WaitKind = "approval" // the owner's decision
	ForInput    WaitKind = "input"    // the outcome of a message to another session, such as a sub-agent's
	ForClient   WaitKind = "client"   // the results of tools that an API client runs itself
)

// Wait is what a tool returns when it cannot finish yet. The run is then parked: it is a row in the
// database, holds no slot or goroutine, and outlives a restart. Kind says which other fields are set.
type Wait struct {
	Kind     WaitKind  `json:"kind"`
	Deadline time.Time `json:"until"`

	// For ForApproval. Covers holds digests of what a yes grants: this request, and those granted earlier to the same call.
	Approval *approval.Request `json:"approval,omitempty"`
	Covers   []string          `json:"covers,omitempty"`

	// For ForInput.
	InputID string `json:"waitsFor,omitempty"`

	// For ForClient. ClientTools maps the model's names for the client's tools to the client's own,
	// and ClientTool is the client's name for the tool that waits.
	ClientTools map[string]string `json:"client,omitempty"`
	ClientTool  string            `json:"tool,omitempty"`
}

// WaitForApproval returns the Wait for a request that has been opened.
func WaitForApproval(r approval.Request, covers []string) *Wait {
	return &Wait{Kind: ForApproval, Deadline: r.ExpiresAt, Approval: &r, Covers: covers}
}

// Expired reports whether the deadline has passed. It uses the wall clock, which also counts the time that the machine slept.
func (w Wait) Expired() bool { return !time.Now().Round(0).Before(w.Deadline) }

// Answer is how a Wait ended. The answer to ForInput is empty, since the tool reads the outcome itself.
type Answer struct {
	// For ForApproval. Covers is copied from the Wait. If nobody decided, Decision is empty and Why says what happened.
	Decision approval.Decision `json:"approvalDecision,omitempty"`
	Covers   []string          `json:"covers,omitempty"`
	Why      string            `json:"why,omitempty"`
	At       time.Time         `json:"at,omitzero"`

	// For ForClient: the result of the client's tool.
	Content []llm.Block `json:"content,omitzero"`
}
