package sandbox

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"time"

	"chela/internal/base/texts"
)

func bubblewrapBase() []string {
	return []string{"--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"}
}

// findBubblewrap finds bwrap and test-runs it, because many systems that have it forbid the namespaces
// that it needs.
func (b *Box) findBubblewrap() (string, error) {
	path := b.findProgram("bwrap")
	if path == "" {
		return "", fmt.Errorf("%w: bubblewrap (bwrap) is not installed", ErrUnavailable)
	}
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	probe := exec.CommandContext(ctx, path, append(bubblewrapBase(), "--", "/bin/sh", "-c", ":")...)
	probe.Env = []string{}
	if out, err := probe.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: bubblewrap fails (%w: %s)", ErrUnavailable, err, texts.Line(string(out), 200))
	}
	return path, nil
}

func (b *Box) bubblewrap(zs zones, p Program) (Launch, error) {
	path, err := b.bubblewrapProgram()
	if err != nil {
		return Launch{}, err
	}
	args := append([]string{path}, bubblewrapBase()...)
	if !b.HasNetwork() {
		args = append(args, "--unshare-net")
	}
	// A read-only mount does not prevent connecting to a socket, and these services can run any command.
	zs = slices.Clone(zs)
	for _, socket := range []string{"/run/docker.sock", "/run/podman", "/run/containerd", "/run/dbus", "/run/systemd/private", fmt.Sprint("/run/user/", os.Getuid())} {
		zs.set(socket, none)
	}
	var remounts []string
	for _, z := range zs.existing().mounts() {
		switch {
		case z.access == Write:
			args = append(args, "--dev-bind", z.path, z.path)
		case z.access == Read:
			args = append(args, "--ro-bind", z.path, z.path)
		case isDir(z.path):
			args, remounts = append(args, "--tmpfs", z.path), append(remounts, "--remount-ro", z.path)
		default:
			args = append(args, "--ro-bind", os.DevNull, z.path)
		}
	}
	return newLaunch("bubblewrap", slices.Concat(args, remounts, []string{"--chdir", p.Dir, "--"}, p.withEnv())), nil
}
