package migrate

import "strings"

// disarmMaintenance keeps the limits on sessions but not the order to enforce them. OpenClaw archives
// what is past them, and chela would delete it, within a minute of the move.
func (c *converter) disarmMaintenance() {
	if maintenance := find(c.root, "session", "maintenance"); maintenance != nil && !strings.EqualFold(textAt(maintenance, "mode"), "warn") {
		take(maintenance, "mode")
		c.report.check("session.maintenance", "only warns here, since chela would delete the sessions that OpenClaw archives; "+
			"see `chela sessions cleanup`, and set mode to enforce if they may go")
	}
}
