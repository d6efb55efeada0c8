package migrate

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"chela/internal/base/atomicfile"
	"chela/internal/base/fspath"
	"chela/internal/host/workspace"
)

// copier copies files to the same place in chela's folder as they have in OpenClaw's.
type copier struct {
	*migration
	roots []string // the files and folders to copy, relative to OpenClaw's folder
	seen  map[string]bool
}

// importFiles copies the workspaces that are in OpenClaw's folder, the shared skills, and any other file there that a
// setting names.
func (m *migration) importFiles(ctx context.Context, plan configPlan) error {
	names, err := m.from.list(".")
	if err != nil {
		return err
	}
	c := &copier{migration: m, roots: slices.Concat(plan.files, m.namedByVariables), seen: map[string]bool{}}
	for _, name := range names {
		switch {
		case name == "workspace", name == "skills", strings.HasPrefix(name, "workspace-"):
			c.roots = append(c.roots, name)
		case name == "extensions" || name == "hooks":
			if inside, _ := m.from.list(name); len(inside) > 0 {
				m.report.skip(name+"/", "code that is written for OpenClaw does not run in chela")
			}
		}
	}
	slices.Sort(c.roots)
	for i := 0; i < len(c.roots); i++ { // a root that is a link may add another root
		if err := c.copyTree(ctx, c.roots[i], c.roots[i]); err != nil {
			return err
		}
	}
	for _, id := range m.cfg.AgentIDs() {
		if err := c.finishWorkspace(ctx, id); err != nil {
			return err
		}
	}
	return nil
}

// finishWorkspace adds the skills and the heartbeat checklist that a newer OpenClaw keeps outside an agent's
// workspace.
func (c *copier) finishWorkspace(ctx context.Context, id string) error {
	agent, _ := c.cfg.Agent(id) // it is listed
	home, _ := filepath.Rel(c.paths.State, agent.Workspace)
	inPlace := !fspath.Within(c.paths.State, agent.Workspace) || !fspath.Within(c.from.dir, fspath.Resolved(c.from.path(home)))
	if inPlace {
		home = filepath.Join("agents", id, "for-workspace")
		c.report.needsReview("the workspace of "+id, fspath.Resolved(agent.Workspace)+" lies outside chela's folder, and is used where it is")
	}
	before := c.report.Files.Found
	if err := c.copyTree(ctx, filepath.Join("agents", id, "agent", "workshop-skills"), filepath.Join(home, ".agents", "skills")); err != nil {
		return err
	}
	_, err := c.from.rows(stateDatabase, "cron_job_scratch", `SELECT content FROM cron_job_scratch JOIN cron_jobs USING (store_key, job_id)
		WHERE declaration_key = ? AND content != '' LIMIT 1`, func(row []string) error {
		to := filepath.Join(home, "HEARTBEAT.md")
		if ours, err := c.ourDigest(to); err != nil || c.seen[to] {
			c.report.skip("the heartbeat's checklist of "+id, "there is a HEARTBEAT.md already")
		} else {
			c.importItem(&c.report.Files, to, item{"file " + to, contentDigest(strings.NewReader(row[0])), ours}, func() error {
				return c.writeAtomically(to, func(draft string) error { return atomicfile.Write(draft, []byte(row[0]), 0o600) })
			})
		}
		return nil
	}, "heartbeat:"+id)
	c.report.fail(stateDatabase, err)
	if inPlace && c.report.Files.Found > before {
		c.report.needsReview("the workspace of "+id, "move what is in "+filepath.Join(c.paths.State, home)+" into it")
	}

	// BOOTSTRAP.md asks the user for an identity, which is not needed if the agent comes with its own IDENTITY.md.
	bootstrap := filepath.Join(home, "BOOTSTRAP.md")
	if ours, _ := c.ourDigest(bootstrap); c.seen[filepath.Join(home, "IDENTITY.md")] && !c.seen[bootstrap] && isStarter(bootstrap, ours) && !c.DryRun {
		return os.Remove(filepath.Join(c.paths.State, bootstrap))
	}
	return nil
}

func (c *copier) copyTree(ctx context.Context, fromRoot, toRoot string) error {
	root := c.from.path(fromRoot)
	if !fspath.Exists(root) {
		return nil
	}
	if !fspath.Within(c.from.dir, fspath.Resolved(filepath.Dir(root))) {
		c.report.skip(fromRoot, "it is reached by a link that leads out of the folder")
		return nil
	}
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		below, _ := filepath.Rel(root, path) // the walk keeps below root
		from, to := filepath.Join(fromRoot, below), filepath.Join(toRoot, below)
		switch {
		case err != nil:
			c.report.fail(from, err)
		case c.seen[to] && entry.IsDir():
			return fs.SkipDir
		case c.seen[to]:
		case entry.IsDir():
			err = c.copyFolder(ctx, from, to)
			if c.seen[to] = true; err != nil {
				return err
			}
		case entry.Type()&fs.ModeSymlink != 0:
			c.copyLink(from, to, below == ".")
		case entry.Type().IsRegular():
			c.copyRegular(from, to, entry)
		default:
			c.report.skip(from, "it is a pipe, a socket or a device")
		}
		if c.seen[to] = true; len(c.ledger.unsaved) >= 500 {
			return errors.Join(c.ledger.flush(ctx), ctx.Err())
		}
		return ctx.Err()
	})
}

func (c *copier) copyFolder(ctx context.Context, from, to string) error {
	path, name := filepath.Join(c.paths.State, to), "folder "+to
	if info, err := os.Lstat(path); err == nil && (!info.IsDir() || filepath.Base(to) == ".git" && c.ledger.get(name) == "") {
		// A link could lead anywhere, even into OpenClaw's folder, and two Git repositories cannot be mixed.
		c.report.tally(&c.report.Files, conflict, to)
		return fs.SkipDir
	}
	inside, _ := c.from.list(from) // the walk reports it
	if needed := len(inside) == 0 || filepath.Base(to) == ".git"; !needed || c.ledger.get(name) != "" {
		return nil // the folder is created with its files, unless the user has deleted those
	}
	if c.ledger.set(name, "made"); c.DryRun {
		return nil
	}
	err := c.ledger.flush(ctx)
	if err == nil {
		c.report.fail(to, c.makeFolder(path))
	}
	return err
}

func (c *copier) makeFolder(path string) error {
	if !fspath.Within(fspath.Resolved(c.paths.State), fspath.Resolved(path)) {
		return errors.New("its place in chela's folder is behind a link that leads out of it")
	}
	return os.MkdirAll(path, 0o700)
}

// copyLink makes a link to the same target, or to the target's copy if that is imported too. It never reads through
// the link.
func (c *copier) copyLink(from, to string, isRoot bool) {
	written, err := os.Readlink(c.from.path(from))
	ours, ourErr := c.ourDigest(to)
	if err := errors.Join(err, ourErr); err != nil {
		c.report.fail(from, err)
		return
	}
	target := written
	if !filepath.IsAbs(target) {
		target = filepath.Join(filepath.Dir(c.from.path(from)), written)
	}
	rel, inside := c.sourceRelative(target)
	if inside && isRoot && !slices.Contains(c.roots, rel) {
		c.roots = append(c.roots, rel)
	}
	if inside && slices.ContainsFunc(c.roots, func(root string) bool { return fspath.Within(root, rel) }) {
		target, _ = filepath.Rel(filepath.Dir(to), rel) // both are relative
	} else {
		c.report.needsReview(from, "is a link to "+target+", which was not copied")
	}
	c.importItem(&c.report.Files, to, item{"file " + to, digest(target), ours}, func() error {
		return c.writeAtomically(to, func(draft string) error { return os.Symlink(target, draft) })
	})
}

func (c *copier) copyRegular(from, to string, entry fs.DirEntry) {
	file, err := c.from.open(from)
	if err != nil {
		c.report.fail(from, err)
		return
	}
	defer file.Close()
	info, err := file.Stat()
	ours, ourErr := c.ourDigest(to)
	if err := errors.Join(err, ourErr); err != nil {
		c.report.fail(from, err)
		return
	}
	it := item{"file " + to, contentDigest(file), ours}
	if c.ledger.get(it.name) == "" && it.ours != it.theirs && isStarter(to, it.ours) {
		it.ours = ""
	}
	if entry.Name() == "SKILL.md" {
		c.report.Skills++
	}
	c.importItem(&c.report.Files, to, it, func() error {
		return c.writeAtomically(to, func(draft string) error {
			out, err := os.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600|info.Mode()&0o100)
			if err != nil {
				return err
			}
			if _, err = file.Seek(0, io.SeekStart); err == nil {
				_, err = io.Copy(out, file)
			}
			return errors.Join(err, out.Sync(), out.Close(), os.Chtimes(draft, info.ModTime(), info.ModTime()))
		})
	})
}

// writeAtomically calls create with a temporary path, and renames the result once it is complete. The temporary name
// is always the same, so that the next migration cleans up after one that was killed.
func (c *copier) writeAtomically(to string, create func(draft string) error) error {
	if c.DryRun {
		return nil
	}
	path := filepath.Join(c.paths.State, to)
	if err := c.makeFolder(filepath.Dir(path)); err != nil {
		return err
	}
	draft := filepath.Join(filepath.Dir(path), ".chela-migrate.tmp")
	_ = os.Remove(draft) // it exists only if an earlier migration was killed
	err := create(draft)
	if err == nil {
		err = os.Rename(draft, path)
	}
	if err != nil {
		_ = os.Remove(draft) // err is the error that matters
	}
	return err
}

// ourDigest returns the digest of a file in chela's folder, or "" if there is no such file.
func (c *copier) ourDigest(name string) (string, error) {
	path := filepath.Join(c.paths.State, name)
	info, err := os.Lstat(path)
	switch {
	case err != nil:
		return "", ignoreMissing(err)
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := os.Readlink(path)
		return digest(target), err
	case !info.Mode().IsRegular():
		return "no file", nil
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return contentDigest(file), nil
}

func contentDigest(r io.Reader) string {
	sum := sha256.New()
	_, _ = io.Copy(sum, r) // an unreadable file gets a digest that matches nothing, and copying it reports the error
	return fmt.Sprintf("%.16x", sum.Sum(nil))
}

// isStarter reports whether a file with this digest is an unedited starter file of a new workspace, which may be
// replaced.
func isStarter(name, content string) bool {
	starter, ok := workspace.Starter(filepath.Base(name))
	return ok && contentDigest(bytes.NewReader(starter)) == content
}
