package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"chela/internal/base/fspath"
	"chela/internal/config"
)

// This file knows how git lays a repository out, and makes the zones that follow from that.

// isGitControlFile reports whether path is a .git file, or lies in a .git folder and is not the list of ignored files.
func isGitControlFile(path string) bool {
	path = strings.ToLower(filepath.ToSlash(path))
	return slices.Contains(strings.Split(path, "/"), ".git") && !strings.HasSuffix(path, "/.git/info/exclude")
}

// pointedAt returns the path that one of git's one-line files names, not yet resolved, or "".
func pointedAt(file, prefix string) string {
	data, _ := readSmall(file) // git cannot read it either
	text, _, _ := strings.Cut(strings.TrimRight(string(data), "\r\n"), "\x00")
	if path, ok := strings.CutPrefix(text, prefix); ok && path != "" {
		return relativeTo(filepath.Dir(file), path)
	}
	return ""
}

func resolve(path string) string {
	if resolved, _, err := trace(path, nil); err == nil && filepath.IsAbs(path) {
		return resolved
	}
	return ""
}

func readGitConfig(path string) []gitSetting {
	data, _ := readSmall(path)                  // a file that cannot be read has no settings
	settings, _ := parseGitConfig(string(data)) // git itself reports a broken file
	return settings
}

// repositoryOf returns the folder in which git keeps the history of a linked worktree or a submodule, or "". The agent
// can write any .git file, so that folder must name the worktree in turn.
func repositoryOf(worktree string) string {
	file := filepath.Join(worktree, ".git")
	dir := resolve(pointedAt(file, "gitdir: "))
	if dir == "" {
		return ""
	}
	if above := filepath.Dir(dir); filepath.Base(above) == "worktrees" && resolve(pointedAt(filepath.Join(dir, "gitdir"), "")) == file {
		dir = filepath.Dir(above)
	} else if !slices.ContainsFunc(readGitConfig(filepath.Join(dir, "config")), func(s gitSetting) bool {
		return s.kind() == "core.worktree" && resolve(relativeTo(dir, s.value)) == worktree
	}) {
		return ""
	}
	// It must hold nothing else, or files left behind under a passing grant could open the folder around them for good.
	named := isGitControlFile(dir) || strings.HasSuffix(dir, ".git") || filepath.Base(dir) == ".bare"
	if !fspath.Exists(filepath.Join(dir, "HEAD")) || !isDir(filepath.Join(dir, "objects")) || !named && !holdsOnlyGitFiles(dir) {
		return ""
	}
	return dir
}

func holdsOnlyGitFiles(dir string) bool {
	known := words("branches config description gc.log hooks index info lfs logs modules objects packed-refs refs reftable rr-cache shallow worktrees")
	return !slices.ContainsFunc(entryNames(dir), func(name string) bool { return !slices.Contains(known, name) && !strings.HasSuffix(name, "HEAD") })
}

// openRepositories opens the repositories of the folders that are linked worktrees, as far as those folders are open.
func (p *policy) openRepositories() {
	for _, folder := range slices.Concat(p.folders, p.viewed) {
		dir, access := repositoryOf(folder), p.zones.access(folder)
		if z := p.zones.at(dir); dir != "" && z.access < access && !z.final && !fspath.WithinFold(dir, p.home) {
			_, passed, _ := trace(pointedAt(filepath.Join(folder, ".git"), "gitdir: "), nil) // it has just been resolved
			p.passed = append(p.passed, passed...)
			p.zones.put(zone{path: dir, access: access, why: "the repository of the worktree " + folder})
			if access == Write {
				p.repositories = append(p.repositories, dir)
			}
		}
	}
}

// protectRepositories makes the hooks and included settings of the repositories at the top of writable folders read-only.
// Git replaces its config file to change it, so that file stays writable, and a Watch checks it.
func (p *policy) protectRepositories(env config.Env) {
	const whyHooks = "git runs it outside the sandbox"
	var protectNamed func(file, worktree string, depth int)
	protectNamed = func(file, worktree string, depth int) {
		for _, s := range readGitConfig(file) {
			if included := includedPath(s, file, p.home); included != "" && depth < maxIncludeDepth {
				p.protect(included, whyHooks)
				protectNamed(included, worktree, depth+1)
			} else if dir := hooksFolder(s, worktree, p.home); dir != "" && !fspath.WithinFold(resolve(dir), worktree) {
				p.protect(dir, whyHooks)
			}
		}
	}
	for _, worktree := range p.folders {
		dir := filepath.Join(worktree, ".git")
		if info, err := os.Stat(dir); err != nil {
			continue
		} else if !info.IsDir() {
			p.protect(dir, whyHooks)
			if dir = repositoryOf(worktree); dir == "" {
				continue
			}
		}
		p.protect(filepath.Join(dir, "hooks"), whyHooks)
		for _, file := range append(ownersGitFiles(env, p.home), filepath.Join(dir, "config")) {
			protectNamed(file, worktree, 0)
		}
		// To git in the sandbox, a hidden worktree seems deleted, and it would prune what it keeps for it.
		for _, name := range entryNames(filepath.Join(dir, "worktrees")) {
			kept := filepath.Join(dir, "worktrees", name)
			if other := resolve(pointedAt(filepath.Join(kept, "gitdir"), "")); fspath.Exists(other) && p.zones.access(other) == none {
				p.protect(kept, "git's record of another worktree")
			}
		}
	}
}

// hooksFolder returns the folder of hooks that a setting names, or "".
func hooksFolder(s gitSetting, worktree, home string) string {
	if s.kind() != "core.hookspath" || s.value == "" {
		return ""
	}
	// Husky's hooks in .husky/_ run the scripts in .husky.
	return relativeTo(worktree, config.ExpandHome(strings.TrimSuffix(strings.TrimRight(s.value, "/"), "/_"), home))
}

// startupNames are the entries of a home folder that shells, editors and tools run or obey without asking.
func startupNames() []string {
	return words(`.profile .bashrc .bash_profile .bash_login .bash_logout .bash_aliases .bash_completion .zshenv .zprofile .zshrc .zlogin .zlogout
		.cshrc .tcshrc .login .kshrc .inputrc .xprofile .xinitrc .xsession .xsessionrc .pam_environment .forward .gitconfig .hgrc .npmrc .yarnrc .yarnrc.yml
		.curlrc .wgetrc .vimrc .exrc .vim .emacs .emacs.d .tmux.conf .screenrc .gdbinit .psqlrc .sqliterc .irbrc .Rprofile .ssh .gnupg .config .local
		.cache .cargo .m2 .gradle .pip .docker .kube .aws .claude .agents .chela .openclaw`)
}

// protectStartupFiles makes the start-up files read-only that are links into a writable folder, as with a repository
// of dotfiles.
func (p *policy) protectStartupFiles() {
	if p.home == "" {
		return
	}
	for _, name := range append(startupNames(), words(".config/fish .config/git .config/git/config .config/nvim .config/autostart .config/systemd .config/user-dirs.dirs .ssh/config")...) {
		if path := filepath.Join(p.home, name); isLink(path) {
			p.protect(path, whyStartup)
		}
	}
}
