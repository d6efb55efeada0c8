package api

import (
	"fmt"

	"chela/internal/core/approval"
)

// Scope says for whom, and so for how long, a grant holds.
func (g Grant) Scope() string {
	switch {
	case g.Named:
		return "named in the session " + g.SessionKey
	case g.SessionKey != "":
		return "for the session " + g.SessionKey
	}
	return "always, for the agent " + g.Agent
}

// Added is what a person is told after they have added the grant.
func (g Grant) Added() string {
	if g.SessionKey != "" {
		return fmt.Sprintf("Until /new, the session %s may %s.", g.SessionKey, g.Describe())
	}
	return fmt.Sprintf("From now on the agent %s may %s.", g.Agent, g.Describe())
}

// Removed is what a person is told after they have removed the grant.
func (g Grant) Removed() string {
	return fmt.Sprintf("Removed: %s %s (%s).", g.Kind, approval.Visible(g.Target), g.Scope())
}

// Lifted is what a person is told after they have lifted the mark.
func (m Mark) Lifted() string {
	if m.Note != "" {
		return fmt.Sprintf("Reading %s no longer marks a session.", approval.Visible(m.Note))
	}
	return fmt.Sprintf("The session %s is no longer marked. It still holds what it read: %s.", m.SessionKey, approval.Visible(m.Source))
}
