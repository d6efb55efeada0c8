//go:build unix

package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"chela/internal/base/qr"
	"chela/internal/gateway/tailscale/tailscaletest"
	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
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

func TestTheQRCodeHasAnAddressThatAPhoneReaches(t *testing.T) {
	t.Parallel()
	rig := apptest.New(t, apptest.Setup{Config: `gateway: {tls: {enabled: true}}`})
	daemon := tailscaletest.Install(t, rig.Env)
	g := startGateway(t, rig)
	check.Contains(t, exits(t, exitFailed, rig.Env, "dashboard", "--qr"), "a phone cannot reach", "gateway.tailscale.mode serve")
	check.Contains(t, exits(t, 0, rig.Env, "dashboard", "--no-open"), "https://127.0.0.1:")
	check.Contains(t, exits(t, 0, rig.Env, "status", "--url", g.url), "fingerprint")
	g.stop()

	daemon.Set("state", "NeedsLogin")
	g = startGateway(t, rig, "--tailscale", "serve")
	check.Contains(t, exits(t, exitFailed, rig.Env, "dashboard", "--qr"), "tailscale up")
	inBackground(t, rig.Env, "doctor").await(t, "not published through Tailscale")
	daemon.Set("state", "")
	g.await(t, "mode=serve")
	printed := strings.TrimSpace(exits(t, 0, rig.Env, "dashboard", "--qr"))
	link := printed[strings.LastIndex(printed, "\n")+1:]
	code, err := qr.Terminal(link)
	rig.Must(err)
	check.Contains(t, link, "https://"+tailscaletest.Name+"/#ticket=")
	check.Contains(t, printed, strings.TrimSpace(code))
}

func TestTheGatewaysPrivateKeyIsHiddenFromTools(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	rig := apptest.New(t, apptest.Setup{Config: fmt.Sprintf(`gateway: {tls: {enabled: true, certPath: "%[1]s/cert.pem", keyPath: "%[1]s/server.txt"}}`, dir)})
	startGateway(t, rig)
	rig.Model.Play(fakemodel.Reply{Calls: []fakemodel.Call{{Name: "read", Args: `{"path":"cert.pem"}`}, {Name: "read", Args: `{"path":"server.txt"}`}}}, fakemodel.Reply{Text: "ok"})
	exits(t, 0, rig.Env, "agent", "--workspace", dir, "--message", "read both")
	check.Contains(t, lastRequest(rig), "BEGIN CERTIFICATE", "hides it")
}
