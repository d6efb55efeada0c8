package migrate

import (
	"testing"

	"chela/internal/testkit/check"
)

func TestAMoveNeverArmsTheDeletingOfSessions(t *testing.T) {
	r := newRig(t, `{session: {maintenance: {mode: "enforce", pruneAfter: "30d"}}}`)
	check.Matches(r, r.move(), "session.maintenance", "only warns")
	limits := r.config().Session.Maintenance
	check.EqualText(r, []any{limits.Mode, limits.PruneAfter}, "[warn 30d]", "the limits")
}
