package sandbox

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"
)

// container gives each program a container of its own. Folders are mounted at their own paths, so
// that commands and file tools mean the same file by a name.
func (b *Box) container(p Program) (Launch, error) {
	engine := b.find(b.engine)
	if engine == "" && b.settings.Backend == "auto" {
		engine = b.find("podman")
	}
	if engine == "" {
		return Launch{}, fmt.Errorf(`the sandbox is set to use %s, which is not installed; install it, or set agents.defaults.sandbox to {mode: "native"}`, b.engine)
	}
	c, name := b.settings.Docker, "chela-"+strings.ToLower(rand.Text()[:12])
	network := "none"
	if b.Online() {
		network = cmp.Or(c.Network, "bridge")
	}
	args := []string{engine, "run", "--rm", "--interactive", "--init", "--name", name, "--cap-drop", "ALL", "--security-opt", "no-new-privileges",
		"--network", network, "--tmpfs", "/tmp", "--tmpfs", "/var/tmp", "--workdir", p.Dir}
	option := func(flag, value string, set bool) {
		if set {
			args = append(args, flag, value)
		}
	}
	podman := strings.HasSuffix(engine, "podman")
	option("--userns", "keep-id", podman && os.Getuid() > 0)
	option("--user", cmp.Or(c.User, fmt.Sprintf("%d:%d", os.Getuid(), os.Getgid())), c.User != "" || os.Getuid() >= 0)
	option("--memory", c.Memory, c.Memory != "")
	option("--cpus", strconv.FormatFloat(c.CPUs, 'f', -1, 64), c.CPUs > 0)
	option("--pids-limit", strconv.Itoa(c.PidsLimit), c.PidsLimit > 0)
	if c.ReadOnlyRoot {
		args = append(args, "--read-only")
	}
	for _, z := range b.zones().existing().mounts()[1:] { // the first hides all the rest of this machine
		args = append(args, "--mount", mountOption(z))
	}
	args = append(args, "--env", "HOME=/tmp")
	for _, key := range slices.Sorted(maps.Keys(c.Env)) {
		args = append(args, "--env", key+"="+c.Env[key])
	}
	for _, pair := range p.Env {
		args = append(args, "--env", pair)
	}
	launch := plain(map[bool]string{true: "podman", false: "docker"}[podman], slices.Concat(args, []string{"--", c.Image}, p.Args))
	launch.Abandon = func() { // killing the client leaves the container running
		ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
		defer cancel()
		remove := exec.CommandContext(ctx, engine, "rm", "--force", name)
		remove.Env = b.place.Env
		_ = remove.Run() // it has usually gone by itself
	}
	return launch, nil
}

// mountOption is a line of CSV, so a path with a comma or a quote in it is quoted.
func mountOption(z zone) string {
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
	case isDir(z.path):
		return "type=tmpfs," + target
	default:
		return "type=bind,source=/dev/null," + target + ",readonly"
	}
}
