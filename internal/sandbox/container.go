package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"chela/internal/config"
	"chela/internal/fspath"
)

// engineFailed is the status of `docker run` and `podman run` when they could not start the container.
const engineFailed = 125

// container gives each program a container of its own. Folders are mounted at their own paths, so
// that commands and file tools mean the same file by a name.
func (b *Box) container(p Program) (Launch, error) {
	engine, podman := b.engineProgram()
	if engine == "" {
		return Launch{}, fmt.Errorf(`the sandbox is set to use %s, which is not installed; install it, or set agents.defaults.sandbox to {mode: "native"}`, b.engine)
	}
	c, name := b.settings.Docker, "chela-"+strings.ToLower(rand.Text()[:12])
	network := "none"
	if b.Online() {
		network = cmp.Or(c.Network, "bridge")
	}
	// Docker's tmpfs runs no program unless told to, and builds run theirs from /tmp. An image's
	// entrypoint would take the command for its own arguments.
	args := []string{engine, "run", "--rm", "--interactive", "--init", "--name", name, "--cap-drop", "ALL", "--security-opt", "no-new-privileges",
		"--network", network, "--tmpfs", "/tmp:exec", "--tmpfs", "/var/tmp:exec", "--entrypoint", "", "--workdir", p.Dir}
	option := func(flag, value string, set bool) {
		if set {
			args = append(args, flag, value)
		}
	}
	option("--userns", "keep-id", podman && os.Getuid() > 0)
	option("--user", cmp.Or(c.User, fmt.Sprintf("%d:%d", os.Getuid(), os.Getgid())), c.User != "" || os.Getuid() >= 0)
	option("--memory", c.Memory, c.Memory != "")
	option("--cpus", strconv.FormatFloat(c.CPUs, 'f', -1, 64), c.CPUs > 0)
	option("--pids-limit", strconv.Itoa(c.PidsLimit), c.PidsLimit > 0)
	if c.ReadOnlyRoot {
		args = append(args, "--read-only")
	}
	for _, z := range b.commandZones().mounts()[1:] { // the first hides all the rest of this machine
		args = append(args, "--mount", mountOption(z, podman))
	}
	args = append(args, "--env", "HOME=/tmp")
	for _, pair := range slices.Concat(config.Env(c.Env).List(), p.Env) {
		args = append(args, "--env", pair)
	}
	launch := plain(map[bool]string{true: "podman", false: "docker"}[podman], slices.Concat(args, []string{"--", c.Image}, p.Args))
	launch.NotRun = engineFailed
	launch.Abandon = func() { // killing the client leaves the container running
		ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
		defer cancel()
		remove := exec.CommandContext(ctx, engine, "rm", "--force", "--volumes", name)
		remove.Env = b.place.Env
		_ = remove.Run() // it has usually gone by itself
	}
	return launch, nil
}

// findEngine asks the program what it is, because many systems install Podman under Docker's name.
func (b *Box) findEngine() (path string, podman bool) {
	if path = b.find(b.engine); path == "" && b.settings.Backend == "auto" {
		path = b.find("podman")
	}
	if path == "" || strings.HasPrefix(filepath.Base(fspath.Resolved(path)), "podman") {
		return path, path != ""
	}
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	ask := exec.CommandContext(ctx, path, "--version")
	ask.Env = b.place.Env
	version, _ := ask.Output() // one that cannot say will not run a container either
	return path, bytes.HasPrefix(version, []byte("podman"))
}

// mountOption is a line of CSV, so a path with a comma or a quote in it is quoted.
func mountOption(z zone, podman bool) string {
	field := func(key, path string) string {
		if strings.ContainsAny(path, ",\"\r\n") {
			return `"` + key + "=" + strings.ReplaceAll(path, `"`, `""`) + `"`
		}
		return key + "=" + path
	}
	target := field("target", z.path)
	switch {
	case z.access == Write:
		return "type=bind," + field("source", z.path) + "," + target
	case z.access == Read:
		return "type=bind," + field("source", z.path) + "," + target + ",readonly"
	case isDir(z.path) && podman: // it would fill the cover with a copy of what that hides
		return "type=tmpfs," + target + ",notmpcopyup"
	case isDir(z.path):
		return "type=tmpfs," + target
	default:
		return "type=bind,source=/dev/null," + target + ",readonly"
	}
}
