package plugin

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"chela/internal/base/texts"
	"chela/internal/config"
	"chela/internal/host/child"
	"chela/internal/tools/skill"
)

func installDir(cfg *config.Config) string { return filepath.Join(cfg.Paths.State, "plugins") }

// Install copies a plugin from a folder or a git URL, and runs none of it. If the folder holds the Go source of the
// plugin's program, and not the program, Install compiles it, and first tells announce.
func Install(ctx context.Context, cfg *config.Config, in skill.Installation, announce func(string)) (Plugin, error) {
	p := Plugin{Source: "installed"}
	in.Into = installDir(cfg)
	built, err := os.MkdirTemp("", "chela-plugin-")
	if err != nil {
		return p, err
	}
	defer func() { _ = os.RemoveAll(built) }()
	dir, err := skill.NewLibrary().InstallFolder(ctx, cfg, in, func(from string) (source, name string, err error) {
		if p.Manifest, err = readManifest(from); err != nil {
			return "", "", fmt.Errorf("%s: %w", filepath.Base(from), err)
		}
		// If the plugin is there already, InstallFolder refuses it, and the time for a build would be wasted.
		if p.needsBuild(from) && (in.Force || !has(in.Into, p.Name)) {
			announce(fmt.Sprintf("Building the plugin %s from %s. The first time, that takes a few minutes.", p.Name, from))
			if err := p.build(ctx, cfg, from, built); err != nil {
				return "", "", err
			}
			from = built
		}
		source, err = filepath.EvalSymlinks(from)
		return source, p.Name, err
	})
	p.Dir, p.Off = dir, whyOff(cfg.Plugins, p.Name, nil)
	return p, err
}

func (m Manifest) needsBuild(dir string) bool {
	if len(m.Command) == 0 || !has(dir, "go.mod") {
		return false
	}
	name, own := strings.CutPrefix(m.Command[0], "./")
	return own && filepath.IsLocal(name) && !has(dir, name)
}

// build fills the folder to with the plugin's files and its compiled program. Without cgo, compiling runs no code of the plugin's.
func (m Manifest) build(ctx context.Context, cfg *config.Config, from, to string) error {
	env := append(cfg.CommandEnv(nil), "CGO_ENABLED=0", "GOWORK=off", "GOOS="+runtime.GOOS, "GOARCH="+runtime.GOARCH)
	compiler, err := child.Spec{Command: "go", Env: env}.Find()
	if err != nil {
		return fmt.Errorf("the plugin %s has to be compiled, and Go is not on the PATH; install it from https://go.dev/dl, or use a release of chela", m.Name)
	}
	if err := os.CopyFS(to, os.DirFS(from)); err != nil {
		return err
	}
	program := filepath.Join(to, m.Command[0])
	if runtime.GOOS == "windows" {
		program += ".exe"
	}
	cmd := exec.CommandContext(ctx, compiler, "build", "-buildvcs=false", "-ldflags=-s -w", "-tags="+strings.Join(m.GoTags, ","), "-o", program, ".")
	cmd.Dir, cmd.Env = from, env
	if output, err := cmd.CombinedOutput(); err != nil {
		return errors.Join(ctx.Err(), fmt.Errorf("the plugin %s could not be compiled (%w): %s", m.Name, err, texts.Tail(strings.TrimSpace(string(output)), 1000)))
	}
	return nil
}

// IsOwn reports whether name is the plugin of a platform that chela describes itself.
func IsOwn(cfg *config.Config, name string) bool {
	return slices.ContainsFunc(cfg.Platforms, func(p config.Platform) bool { return p.Settings != nil && p.Plugin != "" && p.Plugin == name })
}

// OwnSource returns the folder with the source of one of chela's own plugins, in the clone that this program was compiled
// in. The current folder is not searched, since any repository could pose as chela's.
func OwnSource(name string) (string, error) {
	_, file, _, _ := runtime.Caller(0)
	dir := filepath.Join(file, "../../../../plugins", name)
	if !filepath.IsAbs(dir) || !has(dir, manifestName) {
		return "", fmt.Errorf("the plugin %s %w, and is not beside this program; run `chela plugins install plugins/%[1]s` in chela's unpacked release, or in a clone of its source", name, ErrNotInstalled)
	}
	return dir, nil
}

// EnsureChannel makes sure that a platform's plugin, if it has one, can be started. It installs one of chela's own from source.
func EnsureChannel(ctx context.Context, cfg *config.Config, platform config.Platform, announce func(string)) error {
	if platform.Plugin == "" {
		return nil
	}
	if _, err := ForChannel(cfg, platform); !errors.Is(err, ErrNotInstalled) {
		return err
	}
	source, err := OwnSource(platform.Plugin)
	if err != nil {
		return err
	}
	if _, err := Install(ctx, cfg, skill.Installation{From: source}, announce); err != nil {
		return err
	}
	_, err = ForChannel(cfg, platform)
	return err
}

// Remove deletes an installed plugin. Its settings and its data stay.
func Remove(cfg *config.Config, name string) error {
	for _, p := range Find(cfg, "") {
		if p.Source == "installed" && strings.EqualFold(p.Name, name) {
			return os.RemoveAll(p.Dir)
		}
	}
	return fmt.Errorf("no plugin named %q is installed; `chela plugins list` shows where each comes from", name)
}
