package migrate

import "testing"

func TestAMoveNeverArmsTheDeletingOfSessions(t *testing.T) {
	r := newRig(t, `{session: {maintenance: {mode: "enforce", pruneAfter: "30d"}}}`)
	r.has(r.move(), "session.maintenance", "only warns")
	limits := r.config().Session.Maintenance
	r.equal("the limits", []any{limits.Mode, limits.PruneAfter}, "[warn 30d]")
}
