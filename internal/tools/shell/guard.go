package shell

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"chela/internal/base/fspath"
	"chela/internal/core/approval"
	"chela/internal/core/tool"
	"chela/internal/host/child"
	"chela/internal/host/sandbox"
	"chela/internal/tools/permission"
	"chela/internal/tools/toolpool"
)

// Guard applies a run's sandbox and approval policy to its commands.
type Guard struct {
	Run       toolpool.Scope
	Box       *sandbox.Box // nil if the sandbox is off
	Allowlist func(context.Context) ([]approval.Rule, error)
}

// admit decides whether a command may run, and sets up its sandbox. If it may not run, instead is the call's result.
func (g *Guard) admit(ctx context.Context, spec *launch, args execArgs, call tool.Call) (admitted bool, instead tool.Result, err error) {
	c := permission.Command{Script: spec.script, Env: args.Env, Input: spec.input}
	if c.Dir, err = fspath.Real(spec.dir); err != nil {
		return false, instead, err
	}
	pinned := g.Run.Agent.Tools.Exec.Host == "sandbox"
	switch {
	case pinned && (g.Box == nil || args.Elevated):
		return false, instead, errors.New(`tools.exec.host is "sandbox", so no command runs outside it, with elevated or with the sandbox off`)
	case g.Box == nil:
	case args.Elevated:
		c.Unconfined = "the agent asks for that"
	default:
		switch err := g.confine(spec, args.Env); {
		case errors.Is(err, sandbox.ErrUnavailable) && !pinned:
			c.Unconfined = `none works on this machine (see "chela approvals policy")`
		case err != nil:
			return false, instead, err
		}
	}
	c.Programs = permission.Allowlist{Path: child.SearchPath(spec.env), Home: spec.place.Home, Writable: g.writable}
	admitted, instead = permission.Exec(ctx, call, g.Run, g.Allowlist, c)
	return admitted, instead, nil
}

// writable reports whether the agent could put another file at path. With no sandbox, that means the workspace.
func (g *Guard) writable(path string) bool {
	dir, err := fspath.Real(filepath.Dir(path))
	switch {
	case err != nil:
		return true
	case g.Box != nil:
		return g.Box.Check(dir, sandbox.Write) == nil
	}
	return fspath.WithinResolved(g.Run.Place.Workspace, dir)
}

// confine prepares a command to run in the sandbox. The variables that the call chose are set only inside the
// sandbox.
func (g *Guard) confine(spec *launch, chosen map[string]string) error {
	p := sandbox.Program{Args: []string{findShell(spec.place.Env), "-c", spec.script}, Dir: spec.dir}
	if g.Box.InContainer() {
		p.Args[0], p.Env = "sh", nonInteractiveEnv()
	}
	for _, name := range slices.Sorted(maps.Keys(chosen)) {
		if name != "PATH" || g.Box.InContainer() {
			p.Env = append(p.Env, name+"="+chosen[name])
		}
	}
	if path := child.Getenv(spec.env, "PATH"); path != child.Getenv(spec.place.Env, "PATH") && !g.Box.InContainer() {
		p.Env = append(p.Env, "PATH="+path)
	}
	confined, err := g.Box.Prepare(p)
	if err != nil {
		return err
	}
	spec.confined = &confined
	spec.env, err = environment(spec.place, nil, spec.dir, nil)
	return err
}

// advice tells the model what to do if a command's output suggests that the sandbox blocked it.
func (g *Guard) advice(spec launch, j *job, output string) string {
	if spec.confined == nil {
		return ""
	}
	if _, d := j.status(); d.Status == "failed" && *d.ExitCode == spec.confined.StartFailedStatus {
		return fmt.Sprintf("[This exit code usually means that %s could not start the container, so the command did not run. "+
			"The owner should check that the engine runs, and has the image in sandbox.docker.image.]", spec.confined.Backend)
	}
	signs := []string{"permission denied", "operation not permitted", "read-only file system", "eacces", "erofs"}
	if !g.Box.HasNetwork() {
		signs = append(signs, "network is unreachable", "resolve host", "name resolution", "couldn't connect", "failed to connect")
	}
	output = strings.ToLower(output)
	if !slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(output, sign) }) {
		return ""
	}
	text := "The sandbox may have blocked this: commands write only to the workspace, temp and cache folders, read no credentials, and signal only their own processes."
	if !g.Box.HasNetwork() {
		text += " They have no network."
	}
	if spec.confined.Caveat != "" {
		text += " " + spec.confined.Caveat
	}
	if permission.CanAsk(g.Run) && permission.MayElevate(g.Run) {
		return "[" + text + " If it is needed, repeat it with elevated: true, which asks the owner.]"
	}
	return "[" + text + " elevated: true would ask the owner, but in this run it works only for a command that they always allow.]"
}
