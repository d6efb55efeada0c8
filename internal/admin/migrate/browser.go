package migrate

import (
	"slices"

	"chela/internal/base/fspath"
)

// convertBrowser keeps the browser off if OpenClaw's plugin for it was, and says what is not carried. It must run
// before the plugins section is removed.
func (c *converter) convertBrowser() {
	plugins, settings := find(c.root, "plugins"), find(c.root, "browser")
	allow := textsAt(plugins, "allow")
	if textAt(plugins, "enabled") == "false" || textAt(plugins, "entries", "browser", "enabled") == "false" ||
		slices.Contains(textsAt(plugins, "deny"), "browser") || len(allow) > 0 && !slices.Contains(allow, "browser") && settings == nil {
		put(c.root, boolean(false), "browser", "enabled")
	}
	if older := take(c.root, "browser", "ssrfPolicy", "allowPrivateNetwork"); find(settings, "ssrfPolicy", "dangerouslyAllowPrivateNetwork") == nil {
		put(c.root, older, "browser", "ssrfPolicy", "dangerouslyAllowPrivateNetwork")
	}
	if fspath.Exists(c.from.path("browser")) {
		c.report.skip("the browser's logins", "chela's browser has a profile of its own; sign in again with `chela browser open URL`")
	}
}
