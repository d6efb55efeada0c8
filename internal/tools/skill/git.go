package skill

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"chela/internal/base/secret"
	"chela/internal/base/texts"
	"chela/internal/config"
)

const cloneTimeout = 5 * time.Minute

// IsGitURL reports whether from has the form SCHEME://... or USER@HOST:PATH, rather than being a local path.
func IsGitURL(from string) bool {
	before, after, ok := strings.Cut(from, ":")
	return ok && !strings.ContainsAny(before, `/\`) && !filepath.IsAbs(from) &&
		(strings.HasPrefix(after, "//") || strings.Contains(before, "@"))
}

// clone checks out the newest commit below scratch, in a folder named like the repository, since
// a skill with no name takes its folder's.
func (l *Library) clone(ctx context.Context, env config.Env, in Installation, scratch string) (string, error) {
	if strings.HasPrefix(in.From, "-") || strings.HasPrefix(in.Ref, "-") {
		return "", errors.New("a git URL, branch or tag cannot begin with -")
	}
	git := gitRunner{program: l.newFinder(env, nil).find("git"), env: env}
	if git.program == "" {
		return "", errors.New("git is not on PATH; install it, or download the repository and install from its folder")
	}
	// These would point git at the repository that chela was started from, as in a git hook.
	for _, name := range []string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR"} {
		delete(git.env, name)
	}
	git.env["GIT_ALLOW_PROTOCOL"], git.env["GIT_TERMINAL_PROMPT"] = "https:http:ssh:git:file", "0"
	if address, err := url.Parse(in.From); err == nil && address.User != nil {
		password, _ := address.User.Password()
		git.secrets.Add(address.User.String(), password)
	}

	name := strings.TrimSuffix(strings.TrimRight(strings.TrimSuffix(strings.TrimRight(in.From, "/"), "/.git"), "/"), ".git")
	dir := filepath.Join(scratch, folderName(name[strings.LastIndexAny(name, "/:")+1:]))
	args := []string{"clone", "--quiet", "--depth=1", "--no-checkout", "--template="}
	if in.Ref != "" {
		args = append(args, "--branch="+in.Ref)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, cloneTimeout, fmt.Errorf("git did not finish in %v; clone it yourself and install from the folder", cloneTimeout))
	defer cancel()
	if err := git.run(ctx, scratch, append(args, "--", in.From, dir)...); err != nil {
		return "", err
	}
	// A repository's .gitattributes could start any filter that the user's git knows. This overrules it.
	info := filepath.Join(dir, ".git", "info")
	if err := errors.Join(os.MkdirAll(info, 0o700), os.WriteFile(filepath.Join(info, "attributes"), []byte("* -filter\n"), 0o600)); err != nil {
		return "", err
	}
	return dir, git.run(ctx, dir, "reset", "--quiet", "--hard", "--no-recurse-submodules")
}

type gitRunner struct {
	program string
	env     config.Env
	secrets secret.Set
}

func (g *gitRunner) run(ctx context.Context, dir string, args ...string) error {
	cmd := exec.CommandContext(ctx, g.program, append([]string{"-c", "core.hooksPath=" + os.DevNull, "-c", "core.fsmonitor=false"}, args...)...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = dir, g.env.List(), time.Second
	_, err := cmd.Output() // which keeps a bounded part of stderr
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return fmt.Errorf("git could not fetch it; check the URL and your access to it. It said: %s", texts.Line(g.secrets.Mask(string(exit.Stderr)), 600))
	}
	return err
}
