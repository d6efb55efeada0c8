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

	"chela/internal/base/fspath"
	"chela/internal/config"
)

// engineFailed is the status of `docker run` and `podman run` when they could not start the container.
const engineFailed = 125

// container gives each program a container of its own. Folders are mounted at their own paths, so
// that commands and file tools mean the same file by a name.
func (b *Box) container(p Program) (Launch, error) {
	engine := b.engineProgram()
	if engine.path == "" {
		return Launch{}, fmt.Errorf(`the sandbox is set to use %s, which is not installed; install it, or set agents.defaults.sandbox to {mode: "native"}`, b.engine)
	}
	c, name := b.settings.Docker, "chela-"+strings.ToLower(rand.Text()[:12])
	network := "none"
	if b.HasNetwork() {
		network = cmp.Or(c.Network, "bridge")
	}
	// Docker's tmpfs runs no program unless told to, and builds run theirs from /tmp. An image's
	// entrypoint would take the command for its own arguments. SELinux would deny a labelled container
	// its mounts, and relabelling them would alter the user's files.
	args := []string{engine.path, "run", "--rm", "--interactive", "--init", "--name", name, "--cap-drop", "ALL", "--security-opt", "no-new-privileges",
		"--security-opt", "label=disable", "--network", network, "--tmpfs", "/tmp:exec", "--tmpfs", "/var/tmp:exec", "--entrypoint", "", "--workdir", p.Dir}
	option := func(flag, value string, set bool) {
		if set {
			args = append(args, flag, value)
		}
	}
	option("--userns", "keep-id", engine.podman && os.Getuid() > 0)
	option("--user", cmp.Or(c.User, engine.user()), c.User != "" || os.Getuid() >= 0)
	option("--memory", c.Memory, c.Memory != "")
	option("--cpus", strconv.FormatFloat(c.CPUs, 'f', -1, 64), c.CPUs > 0)
	option("--pids-limit", strconv.Itoa(c.PidsLimit), c.PidsLimit > 0)
	if c.ReadOnlyRoot {
		args = append(args, "--read-only")
	}
	for _, z := range b.commandZones().mounts()[1:] { // the first hides all the rest of this machine
		args = append(args, "--mount", mountOption(z, engine.podman))
	}
	args = append(args, "--env", "HOME=/tmp")
	for _, pair := range slices.Concat(config.Env(c.Env).List(), p.Env) {
		args = append(args, "--env", pair)
	}
	launch := newLaunch(map[bool]string{true: "podman", false: "docker"}[engine.podman], slices.Concat(args, []string{"--", c.Image}, p.Args))
	launch.StartFailedStatus = engineFailed
	launch.Cleanup = func() { // killing the client leaves the container running
		ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
		defer cancel()
		remove := exec.CommandContext(ctx, engine.path, "rm", "--force", "--volumes", name)
		remove.Env = b.place.Env
		_ = remove.Run() // it has usually gone by itself
	}
	return launch, nil
}

// containerEngine is the installed Docker or Podman.
type containerEngine struct {
	path           string
	podman         bool
	rootlessDocker bool
}

// user returns the ids that stand, inside a container, for the user who runs chela.
func (e containerEngine) user() string {
	if e.rootlessDocker {
		return "0:0"
	}
	return fmt.Sprintf("%d:%d", os.Getuid(), os.Getgid())
}

// findEngine asks the program what it is, because many systems install Podman under Docker's name.
func (b *Box) findEngine() (e containerEngine) {
	if e.path = b.findProgram(b.engine); e.path == "" && b.settings.Backend == "auto" {
		e.path = b.findProgram("podman")
	}
	if e.path == "" {
		return e
	}
	ask := func(args ...string) []byte {
		ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
		defer cancel()
		cmd := exec.CommandContext(ctx, e.path, args...)
		cmd.Env = b.place.Env
		out, _ := cmd.Output() // one that cannot say will not run a container either
		return out
	}
	e.podman = strings.HasPrefix(filepath.Base(fspath.Resolved(e.path)), "podman") || bytes.HasPrefix(ask("--version"), []byte("podman"))
	if !e.podman && b.settings.Docker.User == "" {
		e.rootlessDocker = bytes.Contains(ask("info", "--format", "{{.SecurityOptions}}"), []byte("name=rootless"))
	}
	return e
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
