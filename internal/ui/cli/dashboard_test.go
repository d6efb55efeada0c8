//go:build unix

package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
)

func TestDashboardOpensALinkThatHoldsNoToken(t *testing.T) {
	rig := apptest.New(t, apptest.Setup{})
	check.Contains(t, exits(t, exitFailed, rig.Env, "dashboard"), "no gateway is running")

	rig.Write("browser", "#!/bin/sh\necho \"$1\" >>\"$0.opened\"\n")
	rig.Env["BROWSER"] = filepath.Join(rig.Workspace, "browser")
	rig.Must(os.Chmod(rig.Env["BROWSER"], 0o700))
	g := startGateway(t, rig, "--token", gatewayToken)
	start := "http" + strings.TrimPrefix(g.url, "ws") + "/#ticket="
	printed := exits(t, 0, rig.Env, "dashboard", "--no-open")
	check.Contains(t, exits(t, 0, rig.Env, "dashboard", "--json", "--url", g.url, "--token", gatewayToken), `"url": "`+start, "expiresAt")
	link := exits(t, 0, rig.Env, "dashboard")
	if !strings.HasPrefix(link, start) || link == printed || strings.Contains(link, gatewayToken) {
		t.Errorf("the links are %q and %q", printed, link)
	}
	for end := time.Now().Add(time.Minute); rig.Read("browser.opened") != link; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("the browser opened %q, want only %q", rig.Read("browser.opened"), link)
		}
	}
}
