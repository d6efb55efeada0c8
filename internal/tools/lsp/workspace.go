package lsp

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"chela/internal/base/texts"
	"chela/internal/config"
	"chela/internal/core/tool"
	"chela/internal/host/child"
	"chela/internal/host/sandbox"
	"chela/internal/tools/files"
	"chela/internal/tools/toolpool"
)

const maxFileBytes = 4 << 20

// site is a run's workspace, under the confinement that its file tools and commands have.
type site struct {
	files.Reader
	place tool.Place
	box   *sandbox.Box
	agent config.Agent
}

func newSite(scope toolpool.Scope) site {
	box := sandbox.For(scope.Config, *scope.Agent, scope.Place)
	place := box.Place(scope.Place)
	// Keys that were asked for on behalf of commands are not for language servers.
	place.Env = slices.DeleteFunc(scope.Config.CommandEnv(nil), func(pair string) bool { return !slices.Contains(scope.Place.Env, pair) })
	return site{files.NewReader(place, scope.Agent.Tools.FS, box), place, box, *scope.Agent}
}

func (s site) root() string {
	resolved, _ := filepath.EvalSymlinks(s.place.Workspace) // starting in a missing folder says what is wrong
	return cmp.Or(resolved, s.place.Workspace)
}

// identity differs between runs that must not share a server.
func (s site) identity() string {
	return identity(s.agent.ID, s.agent.Sandbox, s.agent.Tools.FS, s.box.InContainer())
}

func (s site) read(path string) (resolved, text string, err error) {
	resolved, data, err := s.Read(path, maxFileBytes)
	if err != nil {
		return "", "", err
	}
	if text, err = texts.Decode(data); err != nil {
		return "", "", fmt.Errorf("%s: %w", path, err)
	}
	return resolved, text, nil
}

// start confines a server as a command is, since it runs what the project tells it to, and a model
// can write the project.
func (s site) start(cfg config.LSPServer, root string) (*child.Process, error) {
	spec := child.Spec{Command: cfg.Command, Args: cfg.Args, Env: slices.Concat(s.place.Env, config.Env(cfg.Env).List()), Dir: root, Home: s.place.Home}
	if !cfg.Sandbox {
		return child.Start(spec)
	}
	const advice = "the owner can let it run unconfined, with sandbox: false in its config"
	if s.box.InContainer() {
		return nil, errors.New("it cannot run in the container that commands use; " + advice)
	}
	program, err := spec.Find()
	if err != nil {
		return nil, err
	}
	launch, err := s.box.Prepare(sandbox.Program{Args: append([]string{program}, cfg.Args...), Dir: root})
	if err != nil {
		return nil, fmt.Errorf("%w; %s", err, advice)
	}
	spec.Command, spec.Args, spec.StartFunc = launch.Args[0], launch.Args[1:], launch.Start
	return child.Start(spec)
}
