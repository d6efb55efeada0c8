// Package service installs a state folder's gateway with the user's service manager, which keeps it running. That is
// systemd on Linux and launchd on macOS.
package service

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"chela/internal/base/atomicfile"
	"chela/internal/base/fspath"
	"chela/internal/config"
)

// ErrNoManager is wrapped by the errors of a system on which no service can be installed.
var ErrNoManager = errors.New("no service manager can be used here")

// ErrNotInstalled is the error of starting a service that is not there.
var ErrNotInstalled = errors.New("the gateway is not installed as a service; `chela gateway install` does that, and `chela gateway run` runs it in this terminal")

// marker is written into each service file, to tell the files that chela may replace from those that a person wrote.
const marker = "Written by `chela gateway install`, which replaces this file."

// Service is the service of one state folder, installed or not.
type Service struct {
	manager manager
	env     config.Env
	paths   config.Paths
}

// Status describes the current state of a service.
type Status struct {
	Manager   string `json:"manager"` // systemd or launchd; empty on other systems
	Name      string `json:"name"`
	File      string `json:"file"`
	Installed bool   `json:"installed"`
	// Program is the binary that the installed service starts.
	Program string `json:"program,omitempty"`
	State   State  `json:"state"`
	PID     int    `json:"pid,omitempty"`
	// ExitStatus is that of the last run that ended, as a shell would give it.
	ExitStatus int `json:"exitStatus,omitempty"`
	// Problem says why an installed service cannot work, and Hint gives advice about one that can. Each includes what
	// to do.
	Problem string `json:"problem,omitempty"`
	Hint    string `json:"hint,omitempty"`
}

// State is what a service is doing.
type State string

// The states of a service.
const (
	Stopped  State = "stopped"
	Running  State = "running"
	Retrying State = "retrying" // it failed, and will be started again
	Failed   State = "failed"   // it failed, and will not be started again
)

// manager holds the operations that differ between systemd and launchd.
type manager interface {
	identity() Status // Manager, Name and File
	available(ctx context.Context) error
	render(job definition) []byte
	program(file []byte) string
	beforeReplace(old []byte) error // called before a different file takes the place of old
	enable(ctx context.Context) error
	remove(ctx context.Context) error
	start(ctx context.Context) error
	stop(ctx context.Context) error
	restart(ctx context.Context) error
	inspect(ctx context.Context, status *Status) error
	output(ctx context.Context, since time.Time) string
}

// For returns the service of the state folder that env names. env is the process's own, without
// what the config adds. Nothing is run or written.
func For(env config.Env) (*Service, error) { return forSystem(runtime.GOOS, env) }

func forSystem(system string, env config.Env) (*Service, error) {
	paths, err := config.FindPaths(env)
	if err != nil {
		return nil, err
	}
	s := &Service{env: env, paths: paths}
	switch {
	case paths.Home == "":
	case system == "linux":
		s.manager = newSystemd(env, paths)
	case system == "darwin":
		s.manager = newLaunchd(env, paths)
	}
	return s, nil
}

// nameSuffix returns the part of a service's name that tells several state folders apart. It is empty for ~/.chela.
func nameSuffix(paths config.Paths) string {
	state := fspath.Resolved(paths.State)
	if state == fspath.Resolved(filepath.Join(paths.Home, ".chela")) {
		return ""
	}
	name := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' {
			return r
		}
		return -1
	}, strings.TrimPrefix(strings.ToLower(filepath.Base(state)), ".chela"))
	sum := sha256.Sum256([]byte(state))
	return "-" + strings.TrimPrefix(fmt.Sprintf("%.24s-%x", name, sum[:4]), "-")
}

// Available returns nil if a service can be installed, and otherwise an ErrNoManager that says
// why not and what to do instead.
func (s *Service) Available(ctx context.Context) error {
	switch {
	case s.paths.Home == "":
		return fmt.Errorf("%w: a service is kept in the home folder, and HOME is not set", ErrNoManager)
	case s.manager == nil:
		return fmt.Errorf("%w: chela knows systemd and launchd. Have the system run `chela gateway run` at log-in (on Windows, with Task Scheduler)", ErrNoManager)
	}
	return s.manager.available(ctx)
}

// Status reports on the service. It runs no program unless the service is installed.
func (s *Service) Status(ctx context.Context) Status {
	if s.manager == nil {
		return Status{State: Stopped}
	}
	status := s.manager.identity()
	status.State = Stopped
	file, err := os.ReadFile(status.File)
	if status.Installed = err == nil; !status.Installed {
		return status
	}
	status.Program = s.manager.program(file)
	if err := s.manager.inspect(ctx, &status); err != nil {
		if why := s.Available(ctx); why != nil {
			err = why
		}
		status.Problem = err.Error()
	} else if _, err := os.Stat(status.Program); status.Program != "" && err != nil {
		status.Problem = fmt.Sprintf("the service starts %s, which is gone; run `chela gateway install` again", status.Program)
	}
	return status
}

// Install writes the service and enables it at log-in, but does not start it now. program comes from Program, and cfg
// gives the time that a stop may take. If changed is true, a running service needs a Restart.
func (s *Service) Install(ctx context.Context, program string, cfg *config.Config) (changed bool, err error) {
	if err := s.Available(ctx); err != nil {
		return false, err
	}
	job, err := s.newDefinition(program, cfg)
	if err != nil {
		return false, err
	}
	old, err := s.ownFile()
	if err != nil {
		return false, err
	}
	path, file := s.manager.identity().File, s.manager.render(job)
	if changed = !bytes.Equal(old, file); changed {
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return false, err
		}
		if old != nil {
			if err := s.manager.beforeReplace(old); err != nil {
				return false, err
			}
		}
		if err := atomicfile.Write(path, file, 0o644); err != nil {
			return false, err
		}
	}
	if err = s.manager.enable(ctx); err != nil && old == nil {
		_ = os.Remove(path) // otherwise the service would look installed
	}
	return changed, err
}

// ownFile returns the service's file, or nil if there is none.
func (s *Service) ownFile() ([]byte, error) {
	path := s.manager.identity().File
	file, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err == nil && !bytes.Contains(file, []byte(marker)):
		return nil, fmt.Errorf("%s was not written by chela, so it is left alone; move it away first", path)
	}
	return file, err
}

// Uninstall stops and removes the service, and reports whether there was one. The state folder stays.
func (s *Service) Uninstall(ctx context.Context) (removed bool, err error) {
	if s.manager == nil {
		return false, nil
	}
	if file, err := s.ownFile(); file == nil {
		return false, err
	}
	if s.Available(ctx) == nil {
		if err := s.manager.stop(ctx); err != nil {
			return false, err
		}
	}
	err = s.manager.remove(ctx)
	return err == nil, err
}

// Start starts the service unless it is running. The gateway is ready a little later.
func (s *Service) Start(ctx context.Context) error {
	return s.control(ctx, manager.start)
}

// Stop returns once the gateway has drained and ended. The service starts again at the next log-in.
func (s *Service) Stop(ctx context.Context) error {
	return s.control(ctx, manager.stop)
}

// Restart stops the service if it is running, and starts it.
func (s *Service) Restart(ctx context.Context) error {
	return s.control(ctx, manager.restart)
}

// control carries out an operation on a service that is installed.
func (s *Service) control(ctx context.Context, operation func(manager, context.Context) error) error {
	if err := s.Available(ctx); err != nil {
		return err
	}
	if _, err := os.Stat(s.manager.identity().File); err != nil {
		return ErrNotInstalled
	}
	return operation(s.manager, ctx)
}

// Output returns the end of what the service has printed since it was started at the given time,
// which is where a gateway that cannot start says why. It is empty if the manager kept nothing.
func (s *Service) Output(ctx context.Context, since time.Time) string {
	if s.manager == nil {
		return ""
	}
	return strings.TrimSpace(s.manager.output(ctx, since))
}
