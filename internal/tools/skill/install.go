package skill

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"chela/internal/base/atomicfile"
	"chela/internal/base/fspath"
	"chela/internal/config"
)

// Limits on one installed skill.
const (
	maxInstallBytes = 100 << 20
	maxInstallFiles = 10000
)

// Installation says what to install, and where.
type Installation struct {
	From  string // an absolute path, or what IsGitURL accepts
	Ref   string // a branch or tag of the repository
	Name  string // chooses one of several skills
	Into  string // a folder of skills
	Force bool   // replace a skill that is there
}

// Install copies a skill, whole or not at all, and returns the path of its SKILL.md. Nothing that
// it holds is run.
func (l *Library) Install(ctx context.Context, cfg *config.Config, in Installation) (string, error) {
	var chosen Skill
	target, err := l.InstallFolder(ctx, cfg, in, func(from string) (source, name string, err error) {
		skill, err := l.choose(cfg, from, in.Name)
		if err != nil {
			return "", "", err
		}
		chosen = skill
		return filepath.Dir(skill.Path), skill.Name, nil
	})
	if err != nil {
		return "", err
	}
	return filepath.Join(target, filepath.Base(chosen.Path)), accept(cfg, filepath.Dir(in.Into), &chosen)
}

// InstallFolder installs any kind of folder and returns the path of the copy. choose inspects what was fetched, and
// returns the real path and the name of the folder to copy.
func (l *Library) InstallFolder(ctx context.Context, cfg *config.Config, in Installation, choose func(from string) (source, name string, err error)) (string, error) {
	from := in.From
	if IsGitURL(from) {
		scratch, err := os.MkdirTemp("", "chela-skill-")
		if err != nil {
			return "", err
		}
		defer discard(scratch)
		if from, err = l.clone(ctx, config.EnvFrom(cfg.CommandEnv(nil)), in, scratch); err != nil {
			return "", err
		}
	} else if in.Ref != "" {
		return "", errors.New("a branch or tag needs a git URL; for a repository on this machine, write file:// before its path")
	}
	source, name, err := choose(from)
	if err != nil {
		return "", err
	}
	target := filepath.Join(in.Into, folderName(name))
	if _, err := os.Lstat(target); err == nil && !in.Force {
		return "", fmt.Errorf("%s is there already; add --force to replace it", target)
	}
	if err := os.MkdirAll(in.Into, 0o700); err != nil {
		return "", err
	}
	if fspath.Within(source, resolved(in.Into)) {
		return "", fmt.Errorf("%s cannot be copied into itself; move it to a folder of its own", source)
	}
	// The draft is beside the target so that a rename can finish the job, and hidden so that no search finds it half
	// written.
	draft, err := os.MkdirTemp(in.Into, ".install-")
	if err != nil {
		return "", err
	}
	defer discard(draft)
	if err := copyTree(ctx, source, filepath.Join(draft, "new")); err != nil {
		return "", fmt.Errorf("nothing was installed: %w", err)
	}
	if err := replace(target, filepath.Join(draft, "new"), draft+"-old", in.Force); err != nil {
		return "", err
	}
	return resolved(target), nil
}

// discard removes a working folder. One that stays behind is never searched, and does no harm.
func discard(dir string) { _ = os.RemoveAll(dir) }

// choose finds the one skill that from holds, or the one with the given name.
func (l *Library) choose(cfg *config.Config, from, name string) (Skill, error) {
	info, err := os.Stat(from)
	switch {
	case err != nil:
		return Skill{}, fmt.Errorf("%s %w; give a folder or a git URL", from, unreadable(err))
	case !info.IsDir() && !strings.EqualFold(filepath.Base(from), fileName):
		return Skill{}, fmt.Errorf("%s is not a folder; if it is an archive, unpack it first", from)
	case !info.IsDir():
		from = filepath.Dir(from)
	}
	from = resolved(from)
	// The source is searched as a workspace is, with no link allowed out of it.
	strict := *cfg
	strict.Skills.Load.AllowSymlinkTargets = nil
	set := newSet(&strict, config.Agent{})
	search := &search{library: l, set: set, seen: map[string]bool{}, workspace: from}
	for _, dir := range []string{".", ".agents/skills", ".claude/skills"} {
		if dir := resolved(filepath.Join(from, dir)); fspath.Within(from, dir) {
			search.root(SourceWorkspace, dir)
		}
	}
	var names []string
	for _, skill := range set.skills {
		if strings.EqualFold(skill.Name, name) || name == "" && (len(set.skills) == 1 || filepath.Dir(skill.Path) == from) {
			return skill, nil
		}
		names = append(names, skill.Name)
	}
	switch {
	case names != nil:
		slices.Sort(names)
		return Skill{}, fmt.Errorf("choose one of its skills with --name: %s", shorten(strings.Join(names, ", "), 2000))
	case set.problems != nil:
		problem := set.problems[0]
		return Skill{}, fmt.Errorf("%s: %s", strings.TrimPrefix(problem.Path, joinPath(filepath.Dir(from), "")), problem.Reason)
	}
	return Skill{}, fmt.Errorf("there is no %s in %s or below it; give the folder of a skill", fileName, filepath.Base(from))
}

// folderName turns an untrusted name into one path element that is not hidden.
func folderName(name string) string {
	words := strings.FieldsFunc(name, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' && r != '.' && r != '-'
	})
	if name = strings.Trim(strings.Join(words, "-"), ".-"); name == "" {
		return "skill"
	}
	return name
}

// replace renames fresh to target. With force, an existing target is first moved to aside, and is moved back if the
// rename fails.
func replace(target, fresh, aside string, force bool) error {
	moved := force && os.Rename(target, aside) == nil
	if err := os.Rename(fresh, target); err != nil {
		if moved {
			err = errors.Join(err, os.Rename(aside, target))
		}
		return fmt.Errorf("cannot put the copy in place: %w", err)
	}
	atomicfile.SyncDir(filepath.Dir(target))
	return os.RemoveAll(aside)
}

// walk visits a folder without git's own files, and stops at the limit on their number.
func walk(ctx context.Context, from string, visit func(path string, entry fs.DirEntry) error) error {
	files := 0
	return filepath.WalkDir(from, func(path string, entry fs.DirEntry, err error) error {
		if err = errors.Join(err, ctx.Err()); err != nil {
			return err
		}
		if files++; files > maxInstallFiles {
			return fmt.Errorf("it has more than the limit of %d files", maxInstallFiles)
		}
		switch isGit := strings.EqualFold(entry.Name(), ".git"); {
		case isGit && entry.IsDir():
			return filepath.SkipDir
		case isGit:
			return nil
		}
		return visit(path, entry)
	})
}

// copyTree copies files, folders and the links that stay among them. It counts them first, since
// each copy waits for the disk.
func copyTree(ctx context.Context, from, to string) error {
	if err := walk(ctx, from, func(string, fs.DirEntry) error { return nil }); err != nil {
		return err
	}
	room := int64(maxInstallBytes)
	return walk(ctx, from, func(path string, entry fs.DirEntry) error {
		name, err := filepath.Rel(from, path)
		if err != nil {
			return err
		}
		target := filepath.Join(to, name)
		switch {
		case entry.IsDir():
			return os.Mkdir(target, 0o700)
		case entry.Type().IsRegular():
			size, err := copyFile(path, target, room)
			room -= size
			return err
		case entry.Type()&fs.ModeSymlink == 0:
			return fmt.Errorf("%s is not an ordinary file; remove it", name)
		}
		linked, err := filepath.EvalSymlinks(path)
		if err != nil || !fspath.Within(from, linked) {
			return fmt.Errorf("%s is a link that leads out of the folder, or nowhere; replace it with a copy", name)
		}
		relative, err := filepath.Rel(filepath.Dir(path), linked)
		if err != nil {
			return err
		}
		return os.Symlink(relative, target)
	})
}

// copyFile keeps only the owner's permissions, with the right to execute if the source has it.
func copyFile(from, to string, room int64) (int64, error) {
	in, err := os.OpenFile(from, readFlags, 0)
	if err != nil {
		return 0, err
	}
	defer in.Close()
	info, err := in.Stat()
	if err != nil {
		return 0, err
	}
	if info.Size() > room {
		return 0, fmt.Errorf("it is larger than the limit of %d MiB", maxInstallBytes>>20)
	}
	out, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600|info.Mode()&0o100)
	if err != nil {
		return 0, err
	}
	size, err := io.Copy(out, io.LimitReader(in, room))
	return size, errors.Join(err, out.Sync(), out.Close())
}
