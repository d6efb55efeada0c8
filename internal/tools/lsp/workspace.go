package lsp

import (
	"cmp"
	"context"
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

// workspace is a run's workspace, with the same restrictions as the run's file tools and commands.
type workspace struct {
	files.Reader
	place tool.Place
	box   *sandbox.Box
	agent config.Agent
	home  string // the owner's, and not the sandbox's, where the agent could plant a server
}

func newWorkspace(scope toolpool.Scope) workspace {
	box := sandbox.For(scope.Config, *scope.Agent, scope.Place)
	place := box.Place(scope.Place)
	// Language servers do not get the keys that skills or the config pass to commands.
	place.Env = slices.DeleteFunc(scope.Config.CommandEnv(nil), func(pair string) bool { return !slices.Contains(scope.Place.Env, pair) })
	return workspace{files.NewReader(place, scope.Agent.Tools.FS, box), place, box, *scope.Agent, scope.Config.Paths.Home}
}

func (w workspace) root() string {
	resolved, _ := filepath.EvalSymlinks(w.place.Workspace) // if the folder is missing, starting the server reports that
	return cmp.Or(resolved, w.place.Workspace)
}

// forServer returns the workspace for a server that a run starts now. Servers are shared, so none has the temp folder of
// a conversation, and a marked run has servers of its own, which cannot change the sandbox's usual home.
func forServer(ctx context.Context, scope toolpool.Scope) workspace {
	if scope.Place.Untrusted = scope.Guard.Limited(ctx); scope.Place.Untrusted {
		scope.Place.Conversation = "marked"
	}
	return newWorkspace(scope)
}

// identity returns a key that differs between runs that must not share a server.
func (w workspace) identity() string {
	return identity(w.agent.ID, w.agent.Sandbox, w.agent.Tools.FS, w.box.InContainer(), w.place.Untrusted)
}

func (w workspace) read(path string) (resolved, text string, err error) {
	resolved, data, err := w.Read(path, maxFileBytes)
	if err != nil {
		return "", "", err
	}
	if text, err = texts.Decode(data); err != nil {
		return "", "", fmt.Errorf("%s: %w", path, err)
	}
	return resolved, text, nil
}

// start starts a server in the same sandbox as a command. A server runs whatever the project tells it to, and a
// model can write the project's files.
func (w workspace) start(cfg config.LSPServer, root string) (*child.Process, error) {
	spec := child.Spec{Command: cfg.Command, Args: cfg.Args, Env: slices.Concat(w.place.Env, config.Env(cfg.Env).List()), Dir: root, Home: w.home}
	if !cfg.Sandbox {
		return child.Start(spec)
	}
	const advice = "the owner can let it run unconfined, with sandbox: false in its config"
	if w.box.InContainer() {
		return nil, errors.New("it cannot run in the container that commands use; " + advice)
	}
	program, err := spec.Find()
	if err != nil {
		return nil, err
	}
	box := w.box.Showing(program).ForServer()
	launch, err := box.Prepare(sandbox.Program{Args: append([]string{program}, cfg.Args...), Dir: root})
	if err != nil {
		return nil, fmt.Errorf("%w; %s", err, advice)
	}
	spec.Command, spec.Args, spec.StartFunc = launch.Args[0], launch.Args[1:], launch.Start
	watch, err := box.Watch()
	if err != nil {
		return nil, err
	}
	process, err := child.Start(spec)
	if err != nil {
		watch.End()
		return nil, err
	}
	go func() {
		<-process.Done()
		watch.End()
	}()
	return process, nil
}
