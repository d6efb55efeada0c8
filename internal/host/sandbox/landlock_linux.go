package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"chela/internal/base/fspath"
)

// The Landlock ABI versions that added the features used here. Before abiTruncate, a confined program
// could truncate any file.
const (
	abiTruncate = 3
	abiScopes   = 6
	abiSockets  = 9
)

const (
	readRights   = unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_EXECUTE
	deviceRights = unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK | unix.LANDLOCK_ACCESS_FS_MAKE_CHAR
	writeRights  = unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE | unix.LANDLOCK_ACCESS_FS_REFER |
		unix.LANDLOCK_ACCESS_FS_REMOVE_DIR | unix.LANDLOCK_ACCESS_FS_REMOVE_FILE | unix.LANDLOCK_ACCESS_FS_MAKE_DIR | unix.LANDLOCK_ACCESS_FS_MAKE_REG |
		unix.LANDLOCK_ACCESS_FS_MAKE_SOCK | unix.LANDLOCK_ACCESS_FS_MAKE_FIFO | unix.LANDLOCK_ACCESS_FS_MAKE_SYM
	socketRights = unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
	// fileRights are the rights that a rule may grant on a path that is not a folder.
	fileRights = readRights | socketRights | unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE
)

func landlockABI() int {
	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0
	}
	return int(abi)
}

// landlock confines a thread, starts the program from it, and discards the thread.
//
// Landlock can only grant access, and a grant covers everything below its path. To hide something inside a
// writable folder, an empty mount is placed over it. If the user may not mount, the folder's other entries are
// granted one by one instead.
func (b *Box) landlock(zs zones, p Program) (Launch, error) {
	abi := landlockABI()
	switch {
	case abi < abiTruncate:
		return Launch{}, fmt.Errorf("%w: the kernel has no Landlock, or one from before Linux 6.2", ErrUnavailable)
	case !b.HasNetwork() && auditArch() == 0:
		return Launch{}, fmt.Errorf("%w: Landlock cannot close the network on this processor", ErrUnavailable)
	}
	nested, caveat := zs.nestedRestrictions(), ""
	mount := len(nested) > 0 && !b.noMounts && onDisposableThread(privateMounts) == nil
	if len(nested) > 0 && !mount {
		caveat = fmt.Sprintf("Without bubblewrap, commands cannot add or remove entries directly in the folders above %s; their other subfolders work.", nested[0].path)
		if dir := b.privateTempDir(zs); dir != "" {
			p.Env = append([]string{"TMPDIR=" + dir}, p.Env...)
		}
	} else if abi < abiScopes {
		caveat = "Before Linux 6.12 and without bubblewrap, commands can signal your other processes."
	}
	launch := newLaunch("landlock", p.withEnv())
	launch.Caveat = caveat
	launch.Start = func(cmd *exec.Cmd) error {
		return onDisposableThread(func() error {
			if err := b.confine(zs, abi, mount); err != nil {
				return fmt.Errorf("the sandbox could not be set up, so nothing was run: %w", err)
			}
			return cmd.Start()
		})
	}
	return launch, nil
}

// privateTempDir creates a temporary folder that can be granted as a whole, if the usual one contains something
// hidden. Otherwise it returns "".
func (b *Box) privateTempDir(zs zones) string {
	usual := cmp.Or(b.cfg.Env["TMPDIR"], "/tmp")
	if !slices.ContainsFunc(zs.nestedRestrictions(), func(z zone) bool { return fspath.WithinFold(usual, z.path) }) {
		return ""
	}
	dir := filepath.Join(usual, fmt.Sprint("chela-tmp-", os.Getuid()))
	_ = os.Mkdir(dir, 0o700) // it may be there already
	var stat unix.Stat_t
	if unix.Lstat(dir, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFDIR || int(stat.Uid) != os.Getuid() {
		return ""
	}
	return dir
}

// confine restricts the calling thread permanently.
func (b *Box) confine(zs zones, abi int, mount bool) error {
	attr := unix.LandlockRulesetAttr{Handled_access_fs: readRights | writeRights | deviceRights}
	if abi >= abiScopes {
		attr.Scoped = unix.LANDLOCK_SCOPE_SIGNAL | unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET
	}
	if abi >= abiSockets {
		attr.Handled_access_fs |= socketRights
	}
	if mount {
		if err := mountOverHidden(zs); err != nil {
			return err
		}
		covered := zs.nestedRestrictions()
		zs = slices.DeleteFunc(slices.Clone(zs), func(z zone) bool {
			return slices.ContainsFunc(covered, func(c zone) bool { return fspath.WithinFold(c.path, z.path) })
		})
	}
	zs = slices.Clone(zs)
	zs.set("/dev", none) // otherwise root could read raw disks, and any user their own terminals
	err := restrict(attr, func(r ruleset) {
		r.allowTree(zs, "/")
		for _, device := range []string{"null", "zero", "full", "random", "urandom", "tty"} {
			r.allow("/dev/"+device, fileRights)
		}
		for _, resolver := range []string{"/run/systemd/resolve", "/run/nscd"} {
			r.allow(resolver, socketRights)
		}
	})
	if err == nil && !b.HasNetwork() {
		err = blockNetwork()
	}
	return errors.Join(err, dropCapabilities())
}

type ruleset struct {
	fd      uintptr
	handled uint64
}

func restrict(attr unix.LandlockRulesetAttr, fill func(ruleset)) error {
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return os.NewSyscallError("landlock_create_ruleset", errno)
	}
	defer func() { _ = unix.Close(int(fd)) }()
	fill(ruleset{fd, attr.Handled_access_fs})
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return os.NewSyscallError("prctl", err)
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, fd, 0, 0); errno != 0 {
		return os.NewSyscallError("landlock_restrict_self", errno)
	}
	return nil
}

// openPath opens path and refuses any symbolic link in it. Zone paths are resolved, so a link must
// have been added since.
func openPath(path string) (int, error) {
	return unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
}

// allow grants rights below a path. If that fails the path stays inaccessible, which is safe.
func (r ruleset) allow(path string, rights uint64) {
	fd, err := openPath(path)
	if err != nil {
		return
	}
	defer func() { _ = unix.Close(fd) }()
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		rights &= fileRights
	}
	rule := unix.LandlockPathBeneathAttr{Allowed_access: rights & r.handled, Parent_fd: int32(fd)}
	_, _, _ = unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, r.fd, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
}

// allowTree grants path the access that everything below it shares, and recurses into the entries that need more.
func (r ruleset) allowTree(zs zones, path string) {
	own := zs.access(path)
	least := own
	var next []string // the entries that lead to deeper zones
	for _, z := range zs {
		if z.path != path && fspath.WithinFold(path, z.path) {
			step := z.path
			for filepath.Dir(step) != path {
				step = filepath.Dir(step)
			}
			least, next = min(least, z.access), append(next, step)
		}
	}
	switch least {
	case Write:
		r.allow(path, readRights|writeRights|socketRights)
		return
	case Read:
		r.allow(path, readRights)
	case none:
	}
	if least < own {
		entries, _ := os.ReadDir(path) // what cannot be listed is not granted
		for _, entry := range entries {
			next = append(next, filepath.Join(path, entry.Name()))
		}
	}
	slices.Sort(next)
	for _, entry := range slices.Compact(next) {
		r.allowTree(zs, entry)
	}
}

// RunConfined runs change, which has already passed Check, on a thread that the kernel limits to the writable
// folders. A command that replaces a folder with a link at that moment therefore cannot redirect the write.
func (b *Box) RunConfined(change func() error) error {
	if b == nil || landlockABI() < abiTruncate {
		return change()
	}
	b.makeFolders()
	return onDisposableThread(func() error {
		err := restrict(unix.LandlockRulesetAttr{Handled_access_fs: writeRights}, func(r ruleset) {
			for _, z := range b.zones() {
				if z.access == Write {
					r.allow(z.path, writeRights)
				}
			}
		})
		if err != nil {
			return err
		}
		return change()
	})
}
