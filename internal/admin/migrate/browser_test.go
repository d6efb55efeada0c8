package migrate

import (
	"testing"

	"chela/internal/testkit/check"
)

func TestTheBrowsersSettingsAreCarried(t *testing.T) {
	r := newRig(t, `{browser: {headless: false, evaluateEnabled: false, cdpUrl: "http://cdp.example:9222",
		ssrfPolicy: {allowPrivateNetwork: true, hostnameAllowlist: ["*.shop.example"]}}}`)
	r.theirs("browser/openclaw/user-data/Local State", "{}")
	check.Matches(t, r.move(), "browser.cdpUrl", "chela browser open")
	check.Matches(t, r.read("chela.json"), "headless", "evaluateEnabled", "dangerouslyAllowPrivateNetwork", "*.shop.example", "!cdpUrl")

	r = newRig(t, `{plugins: {entries: {browser: {enabled: false}}}}`)
	r.move()
	check.Matches(t, r.read("chela.json"), "browser", "false")
}
