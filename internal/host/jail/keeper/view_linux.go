package keeper

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"chela/internal/host/jail/restrict"
)

const (
	plainFiles = unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV
	readOnly   = plainFiles | unix.MOUNT_ATTR_RDONLY
)

// step is a Mount whose source is open.
type step struct {
	Mount
	tree int // a mount that is not attached yet
}

// ownsEntries reports whether the folder belongs to the sandbox, so that mount points may be made in it.
func (m Mount) ownsEntries() bool { return m.Source == "" || m.Source != m.Path && m.Writable }

// buildView moves the calling thread into a mount namespace of its own, in which the system is read-only, /dev holds
// only harmless devices, and mounts apply.
func buildView(mounts []Mount, links []Link) error {
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return os.NewSyscallError("unshare", err)
	}
	// What the host mounts later would arrive writable, so nothing arrives.
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return os.NewSyscallError("mount", err)
	}
	var steps []step
	defer func() {
		for _, s := range steps {
			CloseAll(s.tree)
		}
	}()
	root := &unix.MountAttr{Attr_set: readOnly}
	if len(mounts) > 0 && mounts[0].Path == "/" && mounts[0].Writable { // a mount on top of the root would go unseen
		root.Attr_set, mounts = plainFiles, append([]Mount{{Path: "/sys", Source: "/sys"}}, mounts[1:]...)
	}
	for _, m := range slices.Concat(systemMounts(), mounts) { // open them all before any is mounted over
		switch tree, err := openSource(m); {
		case errors.Is(err, unix.ENOENT):
		case err != nil:
			return fmt.Errorf("opening %s: %w", m.Path, err)
		default:
			steps = append(steps, step{m, tree})
		}
	}
	// Root could change the kernel's settings in /proc even without capabilities.
	if err := errors.Join(unix.MountSetattr(unix.AT_FDCWD, "/", unix.AT_RECURSIVE, root),
		unix.MountSetattr(unix.AT_FDCWD, "/proc", 0, &unix.MountAttr{Attr_set: readOnly})); err != nil {
		return os.NewSyscallError("mount_setattr", err)
	}
	for i, s := range steps {
		if err := s.attach(steps[:i]); err != nil {
			return fmt.Errorf("mounting %s: %w", s.Path, err)
		}
	}
	for _, l := range slices.Concat(deviceLinks(), links) {
		l.make(steps)
	}
	for _, s := range steps { // the covers had to be writable until the mount points in them were made
		if s.Source == "" && !s.Writable {
			if err := unix.MountSetattr(s.tree, "", unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_set: readOnly}); err != nil {
				return fmt.Errorf("sealing %s: %w", s.Path, err)
			}
		}
	}
	return nil
}

func systemMounts() []Mount {
	mounts := []Mount{{Path: "/proc/keys"}, {Path: "/dev"}, {Path: "/dev/shm", Writable: true}}
	for _, name := range []string{"null", "zero", "full", "random", "urandom", "tty", "pts"} {
		mounts = append(mounts, Mount{Path: "/dev/" + name, Source: "/dev/" + name, Writable: true})
	}
	return mounts
}

func deviceLinks() []Link {
	return []Link{
		{"/dev/ptmx", "pts/ptmx"}, {"/dev/fd", "/proc/self/fd"},
		{"/dev/stdin", "/proc/self/fd/0"}, {"/dev/stdout", "/proc/self/fd/1"}, {"/dev/stderr", "/proc/self/fd/2"},
	}
}

// make creates the link, if it lies in a folder of the sandbox's own. A link that fails only leaves a path missing.
func (l Link) make(steps []step) {
	outer, rel, ok := nearestAbove(steps, l.Path)
	if !ok || !outer.ownsEntries() {
		return
	}
	if dir, err := makeMountPoint(outer.tree, filepath.Dir(rel), true); err == nil {
		_ = unix.Symlinkat(l.Target, dir, filepath.Base(rel))
		CloseAll(dir)
	}
}

// openSource returns a detached mount of what m shows. A hidden folder shows as an empty one, and a hidden file as a
// device that cannot be opened.
func openSource(m Mount) (int, error) {
	attr, source := &unix.MountAttr{Attr_set: readOnly}, m.Source
	switch {
	case m.Path == "/":
		return -1, errors.New("the root folder cannot be hidden")
	case source == "":
		switch info, err := os.Stat(m.Path); {
		case errors.Is(err, os.ErrPermission): // commands have no more rights than the keeper
			return -1, unix.ENOENT
		case err != nil:
			return -1, err
		case info.IsDir():
			return emptyFolder()
		}
		source = os.DevNull
	case m.Writable && strings.HasPrefix(source, "/dev/"):
		attr.Attr_set = unix.MOUNT_ATTR_NOSUID
		if info, err := os.Stat(source); source == "/dev/pts" || err == nil && info.Mode()&os.ModeDevice != 0 {
			attr.Attr_set |= unix.MOUNT_ATTR_RDONLY // a device can still be written to, but root cannot change its mode
		}
	case m.Writable:
		attr.Attr_set = plainFiles
	}
	fd, err := restrict.OpenPath(source)
	if err != nil {
		return -1, err
	}
	defer CloseAll(fd)
	tree, err := unix.OpenTree(fd, "", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_EMPTY_PATH|unix.AT_RECURSIVE)
	if err != nil {
		return -1, err
	}
	if err := unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, attr); err != nil {
		CloseAll(tree)
		return -1, err
	}
	return tree, nil
}

func emptyFolder() (int, error) {
	fs, err := unix.Fsopen("tmpfs", unix.FSOPEN_CLOEXEC)
	if err != nil {
		return -1, err
	}
	defer CloseAll(fs)
	if err := errors.Join(unix.FsconfigSetString(fs, "mode", "0755"), unix.FsconfigCreate(fs)); err != nil {
		return -1, err
	}
	return unix.Fsmount(fs, unix.FSMOUNT_CLOEXEC, plainFiles)
}

// attach puts the mount in place, on top of the earlier ones.
func (s step) attach(earlier []step) error {
	target, err := s.openTarget(earlier)
	if errors.Is(err, unix.ENOENT) && s.Source == "" { // what is not there needs no hiding
		return nil
	} else if err != nil {
		return err
	}
	defer CloseAll(target)
	return unix.MoveMount(s.tree, "", target, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
}

// openTarget opens the mount point. It starts from the mount above and not from the root, since a running command
// could rename a folder between them, and so have this mount miss what it is to cover.
func (s step) openTarget(earlier []step) (int, error) {
	outer, rel, ok := nearestAbove(earlier, s.Path)
	switch {
	case !ok:
		return restrict.OpenPath(s.Path)
	case outer.ownsEntries() || rel == ".":
		return makeMountPoint(outer.tree, rel, restrict.IsDir(s.tree))
	}
	return openBelow(outer.tree, rel)
}

// nearestAbove returns the last of steps that contains path, and the way from it to path.
func nearestAbove(steps []step, path string) (outer step, rel string, ok bool) {
	for _, outer := range slices.Backward(steps) {
		if rel, err := filepath.Rel(outer.Path, path); err == nil && filepath.IsLocal(rel) {
			return outer, rel, true
		}
	}
	return step{}, "", false
}

// PrepareMountPoints makes the mount points that lie in folders which commands write to. It is for bubblewrap, which
// would follow a link that a command left in the way, and which reports any mount point that is still missing.
func PrepareMountPoints(mounts []Mount) {
	var earlier []step
	for _, m := range mounts {
		outer, rel, ok := nearestAbove(earlier, m.Path)
		if earlier = append(earlier, step{Mount: m}); !ok || outer.Source == "" || !outer.ownsEntries() {
			continue
		}
		if dir, err := restrict.OpenPath(outer.Source); err == nil {
			info, err := os.Stat(cmp.Or(m.Source, m.Path))
			fd, _ := makeMountPoint(dir, rel, err != nil || info.IsDir())
			CloseAll(dir, fd)
		}
	}
}

// makeMountPoint opens the file or folder rel below dir, and makes it if need be. A command may have written to dir,
// so no link is followed: one that is in the way is removed.
func makeMountPoint(dir int, rel string, isDir bool) (int, error) {
	fd, err := unix.FcntlInt(uintptr(dir), unix.F_DUPFD_CLOEXEC, 0)
	for rest := rel; err == nil && rest != "" && rest != "."; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		parent := fd
		fd, err = makeEntry(parent, name, isDir || rest != "")
		CloseAll(parent)
	}
	return fd, err
}

func makeEntry(dir int, name string, isDir bool) (int, error) {
	// If any of these steps fails, the last one reports what is wrong.
	var stat unix.Stat_t
	if unix.Fstatat(dir, name, &stat, unix.AT_SYMLINK_NOFOLLOW) == nil {
		switch kind := stat.Mode & unix.S_IFMT; {
		case kind == unix.S_IFLNK:
			_ = unix.Unlinkat(dir, name, 0)
		case isDir != (kind == unix.S_IFDIR):
			_ = unix.Renameat2(dir, name, dir, name+".moved", unix.RENAME_NOREPLACE)
		}
	}
	if isDir {
		_ = unix.Mkdirat(dir, name, 0o700)
	} else {
		_ = unix.Mknodat(dir, name, unix.S_IFREG|0o600, 0)
	}
	return openBelow(dir, name)
}

func openBelow(dir int, rel string) (int, error) {
	return unix.Openat2(dir, rel, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
}
