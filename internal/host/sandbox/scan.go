package sandbox

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"chela/internal/base/fspath"
	"chela/internal/base/texts"
)

// disarmedSuffix is added to the name of a file that was planted, so that nothing runs it and nothing is lost.
const disarmedSuffix = ".disarmed"

// finding is something that could run outside the sandbox. For a file or a link, it holds what is needed to put it back.
type finding struct {
	Path      string
	Data      []byte      `json:",omitempty"`
	Mode      fs.FileMode `json:",omitempty"`
	Link      string      `json:",omitempty"`
	Protected bool        `json:",omitempty"` // it is watched for this run alone
}

// scanner makes one pass over what a command can change. It either collects findings, or disarms those that the
// baseline lacks.
type scanner struct {
	*baseline
	disarming bool
	protected bool // the pass has reached the baseline's protected paths
	found     map[string]finding
	seen      map[string]bool
	notes     []string
}

func (base *baseline) scan(disarming bool) *scanner {
	base.checkSealed()
	s := &scanner{baseline: base, disarming: disarming, found: map[string]finding{}, seen: map[string]bool{}}
	for _, root := range base.Roots {
		for _, dir := range s.findRepositories(root) {
			s.repositoryAt(dir)
		}
		s.editorFiles(root)
	}
	for _, file := range base.GitFiles {
		s.config(file, base.Home, 0)
	}
	if base.Home != "" && base.canChange(base.Home) {
		for _, name := range append(startupNames(), "bin") {
			s.startupEntry(filepath.Join(base.Home, name))
		}
	}
	s.protected = true
	for _, path := range base.Protected {
		if base.only == "" { // Check keeps file tools from these
			s.tree(path, 0)
		}
	}
	return s
}

// once reports whether this pass meets something for the first time.
func (s *scanner) once(parts ...string) bool {
	key := strings.Join(parts, "\x00")
	first := !s.seen[key]
	s.seen[key] = true
	return first
}

// accepts records a finding, and reports whether it may stay.
func (s *scanner) accepts(f finding, what string) bool {
	if !s.canChange(f.Path) {
		return true
	}
	key := fmt.Sprintf("%x", sha256.Sum256([]byte(f.Path+"\x00"+what)))
	if !s.disarming {
		if _, ok := s.found[key]; !ok {
			f.Protected = s.protected
			s.found[key] = f
		}
		return true
	}
	_, known := s.Known[key]
	return known
}

// keeps is accepts, and sets aside a file that may not stay.
func (s *scanner) keeps(f finding, what string) bool {
	if s.accepts(f, what) {
		return true
	}
	s.change(f.Path, "renamed "+f.Path, "mv %s %s", func(dir *os.Root, name, aside string) error {
		if err := dir.Rename(name, aside); err != nil {
			return err
		}
		for _, old := range s.Known {
			switch {
			case old.Path != f.Path:
			case old.Link != "":
				return dir.Symlink(old.Link, name)
			case old.Mode != 0:
				return replaceFile(dir, name, old.Data, old.Mode)
			}
		}
		return nil
	})
	return false
}

func asideName(dir *os.Root, name string) string {
	if _, err := dir.Lstat(name + disarmedSuffix); err == nil {
		name += "." + strings.ToLower(rand.Text()[:6])
	}
	return name + disarmedSuffix
}

// change runs do in the folder of a resolved path, and notes the outcome. A command that swaps a folder for a link
// meanwhile cannot lead it out of the writable zone. do moves something to the name aside, and wayBack is the format of
// the shell command that moves it from there to path.
func (s *scanner) change(path, note, wayBack string, do func(dir *os.Root, name, aside string) error) {
	var aside string
	err := func() error {
		top := s.root(filepath.Dir(path))
		rel, _ := fspath.RelWithin(top, filepath.Dir(path))
		root, err := os.OpenRoot(top)
		if err != nil {
			return err
		}
		defer root.Close()
		s.allowOwner(filepath.Dir(path))
		dir, err := root.OpenRoot(rel)
		if err != nil {
			return err
		}
		defer dir.Close()
		aside = asideName(dir, filepath.Base(path))
		return do(dir, filepath.Base(path), aside)
	}()
	note += " to " + aside
	notice := "While one of the agent's commands ran, something appeared that would run outside the sandbox, so chela " + note + "."
	wayBack = fmt.Sprintf(wayBack, texts.ShellWord(filepath.Join(filepath.Dir(path), aside)), texts.ShellWord(path))
	if err != nil {
		note = fmt.Sprintf("%s could NOT be disarmed (%v)", path, fspath.Cause(err))
		notice, wayBack = note+". It appeared while one of the agent's commands ran, and may run outside the sandbox; look at it.", ""
	}
	if s.State != "" {
		LeaveNotice(s.State, notice, wayBack)
	}
	s.notes = append(s.notes, texts.Line(note, 400))
}

// allowOwner lets the user list and change a folder again, after a command took that away to get past the scan.
func (s *scanner) allowOwner(dir string) {
	top := s.root(dir)
	info, err := os.Lstat(dir)
	if top == "" || err != nil || !info.IsDir() || info.Mode()&0o700 == 0o700 {
		return
	}
	// If these fail, the folder is somebody else's, and so no command made it.
	if dir == top {
		_ = os.Chmod(dir, info.Mode()|0o700)
	} else if root, err := os.OpenRoot(top); err == nil {
		defer root.Close()
		rel, _ := fspath.RelWithin(top, dir)
		_ = root.Chmod(rel, info.Mode()|0o700)
	}
}

func replaceFile(dir *os.Root, name string, data []byte, mode fs.FileMode) error {
	temp := ".chela-" + rand.Text()
	err := errors.Join(dir.WriteFile(temp, data, 0o600), dir.Chmod(temp, mode.Perm()))
	if err == nil {
		err = dir.Rename(temp, name)
	}
	if err != nil {
		_ = dir.Remove(temp)
	}
	return err
}

// follow resolves a path whose links matter, and returns "" if nothing is there. A link that a command has added is set
// aside, because where it leads can depend on who follows it.
func (s *scanner) follow(path string) string {
	for range 3 { // a link that is set aside may be replaced by the one that was there before
		resolved, passed, err := trace(path, nil)
		if !slices.ContainsFunc(passed, func(l link) bool { return !s.keeps(finding{Path: l.path, Link: l.target}, "link to "+l.target) }) {
			if err != nil || !fspath.Exists(resolved) {
				return ""
			}
			return resolved
		}
	}
	return ""
}

// file checks a file that may be run. If it has changed, the new one is set aside and the old one put back.
func (s *scanner) file(path string, runs func(text string) bool) {
	const maxKept = 256 << 10
	info, err := os.Lstat(path)
	if err != nil || !s.canChange(path) {
		return
	}
	data, err := readSmall(path)
	f, what := finding{Path: path}, fmt.Sprint(info.Mode(), sha256.Sum256(data))
	if err != nil {
		what = fmt.Sprint(info.Mode(), info.Size(), info.ModTime().UnixNano(), stampOf(path))
	} else if len(data) <= maxKept {
		f.Data, f.Mode = data, info.Mode()
	}
	if err != nil || runs(string(data)) || !s.disarming {
		s.keeps(f, what)
	}
}

// tree checks a file, or all the files in a folder.
func (s *scanner) tree(path string, depth int) {
	const maxDepth = 8
	if strings.HasSuffix(path, ".sample") || strings.HasSuffix(path, disarmedSuffix) {
		return
	}
	if path = s.follow(path); path == "" || !s.once("tree", path) {
		return
	}
	if !isDir(path) {
		s.file(path, func(string) bool { return true })
		return
	}
	if s.disarming && !canList(path) {
		s.allowOwner(path)
	}
	for _, name := range entryNames(path) {
		if depth < maxDepth && (s.canChange(path) || depth == 0) {
			s.tree(filepath.Join(path, name), depth+1)
		}
	}
}

func canList(dir string) bool {
	folder, err := os.Open(dir)
	return err == nil && folder.Close() == nil
}

// startupEntry checks an entry of a writable home folder. Those that exist are hidden, so only a new one matters.
func (s *scanner) startupEntry(path string) {
	if target, err := os.Readlink(path); err == nil {
		s.keeps(finding{Path: path, Link: target}, "link to "+target)
	} else if fspath.Exists(path) {
		s.keeps(finding{Path: path}, "exists")
	}
}

// editorFiles checks the files from which an editor or a tool runs commands as soon as a trusted folder is opened.
func (s *scanner) editorFiles(dir string) {
	if !s.once("editor", dir) {
		return
	}
	for name, signs := range map[string]string{
		".vscode/tasks.json": "folderopen", ".claude/settings.json": `"command" helper`, ".claude/settings.local.json": `"command" helper`,
		".cursor/hooks.json": "command", ".hg/hgrc": "[hooks] [extensions] [alias] %include",
	} {
		if !fspath.Exists(filepath.Join(dir, filepath.Dir(name))) {
			continue
		}
		if path := s.follow(filepath.Join(dir, name)); path != "" {
			s.file(path, func(text string) bool {
				text = strings.ToLower(text)
				return slices.ContainsFunc(append(words(signs), `\u00`, "\x00"), func(sign string) bool { return strings.Contains(text, sign) })
			})
		}
	}
}
