package migrate

import "strings"

// disableSessionCleanup keeps the limits on sessions, but removes the mode that enforces them. OpenClaw archives the
// sessions that are past the limits, whereas chela would delete them within a minute of the migration.
func (c *converter) disableSessionCleanup() {
	if maintenance := find(c.root, "session", "maintenance"); maintenance != nil && !strings.EqualFold(textAt(maintenance, "mode"), "warn") {
		take(maintenance, "mode")
		c.report.needsReview("session.maintenance", "only warns here, since chela would delete the sessions that OpenClaw archives; "+
			"see `chela sessions cleanup`, and set mode to enforce if they may go")
	}
}
