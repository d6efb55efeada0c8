package sandbox

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"chela/internal/base/fspath"
	"chela/internal/host/jail"
	"chela/internal/host/jail/keeper"
)

// namespaces runs a program in the namespaces of its session.
func (b *Box) namespaces(zs zones, p Program) Launch {
	launch, network := newLaunch("namespaces", p.withEnv()), p.network()
	launch.Proxied, launch.OpenTerminal = true, network.OpenTerminal
	var links []keeper.Link
	for _, l := range b.links() {
		links = append(links, keeper.Link{Path: l.path, Target: l.target})
	}
	launch.Start = func(cmd *exec.Cmd) error {
		return network.Start(cmd, keeper.Command{Args: launch.Args, Dir: cmp.Or(p.Dir, cmd.Dir), Mounts: b.mountsFor(zs, p), Links: links})
	}
	return launch
}

func (p Program) network() *jail.Network {
	if p.Network == nil {
		return jail.NewNetwork(nil)
	}
	return p.Network
}

// mountsFor turns zones into the mounts that enforce them.
func (b *Box) mountsFor(zs zones, p Program) (mounts []keeper.Mount) {
	for _, z := range zs.mounts() {
		m := keeper.Mount{Path: z.path, Writable: z.access == Write}
		if z.access != none {
			m.Source = cmp.Or(z.source, z.path)
		}
		mounts = append(mounts, m)
	}
	// A mount does not stop a program from connecting to a socket, so each that could be seen is hidden.
	table, _ := os.ReadFile("/proc/net/unix") // without it, only Landlock keeps them out of reach
	for _, path := range boundSockets(string(table)) {
		if path, err := fspath.Real(path); err == nil && showsHostFile(mounts, path) && isSocket(path) {
			mounts = append(mounts, keeper.Mount{Path: path})
		}
	}
	if path, err := fspath.Real("/etc/resolv.conf"); err == nil && p.Network != nil && fspath.Exists(path) {
		if source, err := b.resolverFile(); err == nil { // programs that use the proxy need none
			mounts = append(mounts, keeper.Mount{Path: path, Source: source})
		}
	}
	return mounts
}

// boundSockets lists the absolute paths in a table in the format of /proc/net/unix.
func boundSockets(table string) (paths []string) {
	for line := range strings.Lines(table) {
		if before, path, ok := strings.Cut(line, " /"); ok && !strings.Contains(before, "@") {
			paths = append(paths, "/"+strings.TrimSuffix(path, "\n"))
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// showsHostFile reports whether a command would find the host's own file at path.
func showsHostFile(mounts []keeper.Mount, path string) bool {
	for _, m := range slices.Backward(mounts) {
		if fspath.Within(m.Path, path) {
			return m.Source == m.Path
		}
	}
	return !fspath.Within("/dev", path)
}

func isSocket(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode()&os.ModeSocket != 0
}

// resolverFile returns the resolv.conf that commands see.
func (b *Box) resolverFile() (string, error) {
	const text = "nameserver " + jail.Resolver + "\n"
	path := filepath.Join(b.cfg.Paths.State, "sandboxes", "resolv.conf")
	if have, _ := os.ReadFile(path); string(have) != text {
		_ = os.MkdirAll(filepath.Dir(path), 0o700) // if this fails, so does the next step
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			return "", err
		}
	}
	return fspath.Real(path)
}
