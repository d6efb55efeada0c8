package cli

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"chela/internal/api/discovery"
	"chela/internal/config"
	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
)

func TestAGatewayStartedByHandIsRestartedAndStopped(t *testing.T) {
	rig := apptest.New(t, apptest.Setup{})
	check.Contains(t, exits(t, 0, rig.Env, "gateway", "stop"), "was not running")
	g := startGateway(t, rig)
	check.Contains(t, exits(t, 0, rig.Env, "gateway", "status"), "running at", "not installed")
	check.Contains(t, exits(t, 0, rig.Env, "gateway", "start"), "is running")

	before, _ := discovery.Find(rig.State)
	check.Contains(t, exits(t, 0, rig.Env, "gateway", "restart"), "Restarted", "running at")
	if after, _ := discovery.Find(rig.State); after == nil || after.Key == before.Key {
		t.Errorf("it is the same gateway: %+v", after)
	}

	rig.Must(os.WriteFile(filepath.Join(rig.State, "chela.json"), []byte("{oops"), 0o600))
	check.Contains(t, exits(t, exitUsage, rig.Env, "gateway", "restart"), "left as it is")
	check.Contains(t, exits(t, 0, rig.Env, "gateway", "stop", "--json"), "Stopped", `"gateway": null`)
	check.Contains(t, g.String(), "gateway stopped")
	exits(t, exitUsage, rig.Env, "gateway", "run")
	exits(t, 0, rig.Env, "gateway", "run", "--launchd")
}

func TestInstallSeesToTheKeysAndShowsWhyAStartFailed(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the stand-ins are systemd's")
	}
	const key = "sk-only-in-the-shell-0123456789"
	home := t.TempDir()
	env := config.Env{"HOME": home, "PATH": home, "OPENAI_API_KEY": key}
	check.Contains(t, exits(t, exitFailed, env, "gateway", "install"), "no service manager")
	for name, output := range map[string]string{"systemctl": "ActiveState=failed", "journalctl": "chela: the port is taken"} {
		check.Must(t, os.WriteFile(filepath.Join(home, name), []byte("#!/bin/sh\necho "+output), 0o700))
	}
	check.Contains(t, exits(t, exitFailed, env, "gateway", "start"), "not installed")
	check.Contains(t, exits(t, exitFailed, env, "gateway", "install"), "will lack OPENAI_API_KEY", "did not start", "the port is taken")
	said := exits(t, exitFailed, env, "gateway", "install", "--save-env")
	saved, _ := os.ReadFile(filepath.Join(home, ".chela", ".env"))
	if strings.Contains(said, "will lack") || strings.Contains(said, key) || !strings.Contains(string(saved), key) {
		t.Errorf("it said %q and saved %q", said, saved)
	}
	check.Contains(t, exits(t, 0, env, "gateway", "status"), "failed")
	check.Contains(t, exits(t, 0, env, "gateway", "uninstall"), "Removed", "not installed")
	check.Contains(t, exits(t, 0, env, "gateway", "uninstall"), "No service")
}
