package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"chela/internal/base/fspath"
)

// repositoryAt checks a folder that has a .git in it, or that is itself one of git's.
func (s *scanner) repositoryAt(dir string) {
	if isGitFolder(dir) {
		worktree := dir
		if filepath.Base(dir) == ".git" {
			worktree = filepath.Dir(dir)
		}
		s.gitFolder(dir, worktree)
	}
	path := s.follow(filepath.Join(dir, ".git"))
	if path == "" {
		return
	}
	if !isDir(path) {
		path = s.pointer(path, "gitdir: ")
	}
	if path != "" {
		s.gitFolder(path, dir)
	}
	// A repository that the command has just cloned is left as it came. Editors ask before they trust a new folder.
	if s.accepts(finding{Path: dir}, "a repository") {
		s.editorFiles(dir)
	}
}

func isGitFolder(dir string) bool {
	has := func(name string) bool { return fspath.Exists(filepath.Join(dir, name)) }
	return has("HEAD") && (has("commondir") || has("objects") && has("refs"))
}

// pointer returns the folder that a .git file or a commondir file names, or "". A new one may name only a repository in
// the folders that are searched, or one that names it in turn.
func (s *scanner) pointer(file, prefix string) string {
	written := pointedAt(file, prefix)
	dir := s.plainly(written)
	// While git makes a worktree, the file is there a moment before the folder has its HEAD.
	ordinary := dir != "" && s.inRoots(dir) && (prefix != "" || fspath.Exists(filepath.Join(dir, "HEAD"))) ||
		dir != "" && !s.canChange(dir) && repositoryOf(filepath.Dir(file)) != ""
	if info, err := os.Stat(file); err != nil || info.Size() == 0 || !ordinary && !s.keeps(s.restorable(file), "points at "+written) {
		return ""
	}
	return dir
}

func (s *scanner) restorable(file string) finding {
	data, _ := readSmall(file) // then it is put back empty, which git refuses too
	return finding{Path: file, Data: data, Mode: 0o644}
}

// plainly resolves a path, unless it leads through /proc or /dev, where it means something else to each process.
func (s *scanner) plainly(path string) string {
	resolved, passed, err := trace(path, nil)
	special := func(l link) bool { return slices.Contains(words("proc dev"), firstStep("/", l.path)) }
	if err != nil || !filepath.IsAbs(path) || slices.ContainsFunc(append(passed, link{path: resolved}), special) {
		return ""
	}
	return resolved
}

func (s *scanner) gitFolder(dir, worktree string) {
	if !s.once("git", dir, worktree) {
		return
	}
	s.config(filepath.Join(dir, "config.worktree"), worktree, 0)
	if file := s.follow(filepath.Join(dir, "commondir")); file != "" {
		if common := s.pointer(file, ""); common != "" {
			s.gitFolder(common, worktree)
		}
	}
	s.config(filepath.Join(dir, "config"), worktree, 0)
	for _, file := range s.GitFiles { // for a relative core.hooksPath
		s.config(file, worktree, 0)
	}
	s.tree(filepath.Join(dir, "hooks"), 0)
	// `git rebase --continue` runs the commands in this list. A rebase that the command itself is running still needs them.
	if todo := s.follow(filepath.Join(dir, "rebase-merge", "git-rebase-todo")); todo != "" && (!s.running || !s.disarming) {
		s.file(todo, func(text string) bool {
			return slices.ContainsFunc(strings.Split(text, "\n"), func(line string) bool {
				fields := strings.Fields(line)
				return len(fields) > 0 && (fields[0] == "x" || fields[0] == "exec")
			})
		})
	}
}

// config moves each new setting that is not known to be harmless to another file, and follows the others.
func (s *scanner) config(written, worktree string, depth int) {
	path := s.follow(written)
	if path == "" || depth > maxIncludeDepth || !s.once("config", path, worktree) {
		return
	}
	data, err := readSmall(path)
	if errors.Is(err, fs.ErrNotExist) {
		return
	}
	text := string(data)
	settings, parseErr := parseGitConfig(text)
	if err != nil || parseErr != nil {
		s.file(path, func(string) bool { return true })
		return
	}
	var kept, removed strings.Builder
	var keys []string
	done := 0
	for _, setting := range settings {
		if !s.harmless(setting, filepath.Dir(path), worktree) && !s.accepts(finding{Path: path}, setting.String()) {
			kept.WriteString(text[done:setting.start])
			removed.WriteString(setting.String())
			if done = setting.end; len(keys) < 10 {
				keys = append(keys, setting.key())
			}
		} else if included := includedPath(setting, written, s.Home); included != "" {
			s.config(included, worktree, depth+1)
		} else if dir := hooksFolder(setting, worktree, s.Home); dir != "" {
			s.hooks(dir, worktree)
		}
	}
	if len(keys) > 0 {
		s.change(path, "moved "+strings.Join(keys, ", ")+" from "+path, "cat %s >> %s", func(dir *os.Root, name, aside string) error {
			info, err := dir.Lstat(name)
			if err != nil {
				return err
			}
			_ = replaceFile(dir, aside, []byte(removed.String()), 0o600) // the settings must go even if no copy can be kept
			return replaceFile(dir, name, []byte(kept.String()+text[done:]), info.Mode())
		})
	}
}

// hooks checks the folder that core.hooksPath names. If that is the worktree itself, only the hooks' names matter.
func (s *scanner) hooks(dir, worktree string) {
	if !fspath.WithinFold(resolve(dir), worktree) {
		s.tree(dir, 0)
		return
	}
	for _, name := range entryNames(dir) {
		kind, _, dashed := strings.Cut(name, "-")
		if name == "update" || dashed && !strings.Contains(name, ".") && slices.Contains(words("pre post prepare commit applypatch reference push proc sendemail fsmonitor"), kind) {
			s.tree(filepath.Join(dir, name), 0)
		}
	}
}

// harmless reports whether a setting of a repository is known to run nothing.
func (s *scanner) harmless(setting gitSetting, dir, worktree string) bool {
	switch kind := setting.kind(); kind {
	case "core.worktree": // a checkout writes there
		target := s.plainly(relativeTo(dir, setting.value))
		return target != "" && s.inRoots(target) && !fspath.WithinFold(target, s.Home) && !isGitControlFile(target)
	case "remote.*.url", "remote.*.pushurl", "submodule.*.url", "branch.*.remote", "branch.*.pushremote", "remote.pushdefault":
		return s.harmlessRemote(setting.value, worktree)
	case "submodule.*.update":
		return !strings.HasPrefix(setting.value, "!")
	case "branch.*.mergeoptions":
		return false
	default:
		return isGitPreference(setting) || isLFSFilter(setting) || isPlainAlias(setting) || slices.Contains(words("branch user extensions"), setting.section) ||
			slices.Contains(words(`core.repositoryformatversion core.bare core.logallrefupdates core.sharedrepository core.sparsecheckout core.sparsecheckoutcone
				remote.*.fetch remote.*.push remote.*.mirror remote.*.tagopt remote.*.prune remote.*.promisor remote.*.partialclonefilter remote.*.gh-resolved
				submodule.active submodule.*.active submodule.*.branch submodule.*.ignore submodule.*.shallow receive.denynonfastforwards
				lfs.repositoryformatversion lfs.*.access lfs.*.locksverify blame.ignorerevsfile maintenance.strategy`), kind)
	}
}

// isPlainAlias reports whether a setting is an alias for an everyday git command with plain options.
func isPlainAlias(s gitSetting) bool {
	parts := strings.Fields(s.value)
	return s.section == "alias" && len(parts) > 0 && slices.Contains(words("add branch checkout commit diff log show status switch"), parts[0]) &&
		!slices.ContainsFunc(parts[1:], func(part string) bool {
			return !slices.Contains(words("-s -b -sb -v -a -m -p --all --amend --cached --decorate --graph --oneline --short --staged --stat"), part)
		})
}

// harmlessRemote reports whether git reaches an address by its own means. A push to a folder runs that folder's hooks, so
// it is checked too.
func (s *scanner) harmlessRemote(address, worktree string) bool {
	scheme, rest, isURL := strings.Cut(address, "://")
	host, _, hasColon := strings.Cut(address, ":")
	switch {
	case strings.HasPrefix(address, "-") || strings.HasPrefix(address, host+"::"):
		return false
	case isURL && scheme == "file":
		if address = rest; strings.Contains(rest, "%") || !filepath.IsAbs(rest) {
			return false
		}
	case isURL && !strings.Contains(scheme, "/"):
		return slices.Contains(words("http https ssh git git+ssh"), scheme)
	case hasColon && !strings.Contains(host, "/"):
		return true
	case strings.HasPrefix(address, "~"):
		return false
	}
	for _, suffix := range []string{"", ".git"} {
		dir := s.plainly(relativeTo(worktree, strings.TrimRight(address, "/")+suffix))
		if dir == "" {
			return false
		}
		if s.canChange(dir) && s.once("remote", dir) {
			s.repositoryAt(dir)
		}
	}
	return true
}
