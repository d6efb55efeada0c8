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

// container runs each program in its own container. Folders are mounted at their host paths, so that a path means
// the same file to commands and to file tools.
func (b *Box) container(p Program) (Launch, error) {
	engine := b.engineProgram()
	if engine.path == "" {
		return Launch{}, fmt.Errorf(`the sandbox is set to use %s, which is not installed; install it, or set agents.defaults.sandbox to {mode: "native"}`, b.engine)
	}
	c, name := b.settings.Docker, "chela-"+strings.ToLower(rand.Text()[:12])
	network := "none"
	if b.HasNetwork() && !p.Offline && p.Relay == nil {
		network = cmp.Or(c.Network, "bridge")
	}
	// The entrypoint is cleared, because it would take the command as its own arguments. SELinux labels are disabled,
	// because SELinux would deny the container its mounts, and relabelling them would alter the user's files.
	args := []string{engine.path, "run", "--rm", "--interactive", "--init", "--name", name, "--cap-drop", "ALL", "--security-opt", "no-new-privileges",
		"--security-opt", "label=disable", "--network", network, "--entrypoint", "", "--workdir", p.Dir}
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
	if p.Terminal {
		args = append(args, "--tty")
	}
	if c.ReadOnlyRoot {
		args = append(args, "--read-only")
	}
	mounts := b.commandZones().mounts()
	for i, z := range mounts {
		// A hidden path needs a cover only inside a folder of the owner's that is mounted.
		if parent := mounts[:i].at(z.path); z.access != none || i > 0 && parent.source == "" {
			args = append(args, "--mount", mountOption(z, engine.podman))
		}
	}
	for _, pair := range slices.Concat(config.Env(c.Env).List(), p.Env) {
		args = append(args, "--env", pair)
	}
	// Only the image knows its PATH, so its shell puts the sandbox's folders in front.
	script := `PATH="$0:$PATH"; exec "$@"`
	if p.Relay != nil {
		self, err := os.Executable()
		if err != nil {
			return Launch{}, err
		}
		args = append(args, "--mount", mountOption(zone{path: relayProgram, source: self, access: Read}, engine.podman),
			"--mount", mountOption(zone{path: relaySocket, source: p.Relay.path, access: Write}, engine.podman))
		script = strings.Join([]string{relayProgram, relayFlag, relaySocket, p.Relay.address}, " ") + "; " + script
	}
	start := []string{"sh", "-c", script, strings.Join(b.SearchPath(nil), ":")}
	launch := newLaunch(map[bool]string{true: "podman", false: "docker"}[engine.podman], slices.Concat(args, []string{"--", c.Image}, start, p.Args))
	launch.StartFailedStatus, launch.Proxied, launch.Offline = engineFailed, p.Relay != nil, network == "none" && p.Relay == nil
	// Killing the client leaves the container running.
	launch.Cleanup = func() { b.runEngine(engine.path, "rm", "--force", "--volumes", name) }
	return launch, nil
}

// runEngine runs a short Docker or Podman command and returns its output. Errors are ignored: a container that
// cannot be removed is usually gone already, and an engine that cannot describe itself will not run one either.
func (b *Box) runEngine(path string, args ...string) []byte {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Env = b.place.Env
	out, _ := cmd.Output()
	return out
}

// containerEngine is the installed Docker or Podman.
type containerEngine struct {
	path           string
	podman         bool
	rootlessDocker bool
}

// user returns the user and group ids that chela's user has inside a container.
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
	e.podman = strings.HasPrefix(filepath.Base(fspath.Resolved(e.path)), "podman") || bytes.HasPrefix(b.runEngine(e.path, "--version"), []byte("podman"))
	if !e.podman && b.settings.Docker.User == "" {
		e.rootlessDocker = bytes.Contains(b.runEngine(e.path, "info", "--format", "{{.SecurityOptions}}"), []byte("name=rootless"))
	}
	return e
}

// mountOption returns the --mount value for a zone. The value is a line of CSV, so a path with a comma
// or a quote in it is quoted.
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
		return "type=bind," + field("source", cmp.Or(z.source, z.path)) + "," + target
	case z.access == Read:
		return "type=bind," + field("source", cmp.Or(z.source, z.path)) + "," + target + ",readonly"
	case isDir(z.path) && podman: // by default Podman copies the hidden files into the tmpfs
		return "type=tmpfs," + target + ",notmpcopyup"
	case isDir(z.path):
		return "type=tmpfs," + target
	default:
		return "type=bind,source=/dev/null," + target + ",readonly"
	}
}
