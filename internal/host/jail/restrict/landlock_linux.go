package restrict

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The Landlock ABI versions that added the features used here. Before ABITruncate, a confined program
// could truncate any file.
const (
	ABITruncate = 3
	ABIScopes   = 6
	ABISockets  = 9
)

// Groups of Landlock's rights to files.
const (
	ReadRights   = unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_EXECUTE
	DeviceRights = unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK | unix.LANDLOCK_ACCESS_FS_MAKE_CHAR
	WriteRights  = unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE | unix.LANDLOCK_ACCESS_FS_REFER |
		unix.LANDLOCK_ACCESS_FS_REMOVE_DIR | unix.LANDLOCK_ACCESS_FS_REMOVE_FILE | unix.LANDLOCK_ACCESS_FS_MAKE_DIR | unix.LANDLOCK_ACCESS_FS_MAKE_REG |
		unix.LANDLOCK_ACCESS_FS_MAKE_SOCK | unix.LANDLOCK_ACCESS_FS_MAKE_FIFO | unix.LANDLOCK_ACCESS_FS_MAKE_SYM
	SocketRights = unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
	// FileRights are the rights that a rule may grant on a path that is not a folder.
	FileRights = ReadRights | SocketRights | unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE
)

// LandlockABI returns the version of the kernel's Landlock, or 0 if it has none.
func LandlockABI() int {
	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0
	}
	return int(abi)
}

// Ruleset collects what a thread may still do.
type Ruleset struct {
	fd      uintptr
	handled uint64
}

// Landlock denies the calling thread the rights in handled, except where fill allows them. If scoped is set, it also
// keeps signals and abstract sockets among the programs that the thread starts. Scopes and SocketRights are left out
// on a kernel that lacks them.
func Landlock(handled uint64, scoped bool, fill func(Ruleset)) error {
	abi, attr := LandlockABI(), unix.LandlockRulesetAttr{Handled_access_fs: handled}
	if abi < ABISockets {
		attr.Handled_access_fs &^= SocketRights
	}
	if scoped && abi >= ABIScopes {
		attr.Scoped = unix.LANDLOCK_SCOPE_SIGNAL | unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET
	}
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return os.NewSyscallError("landlock_create_ruleset", errno)
	}
	defer func() { _ = unix.Close(int(fd)) }()
	fill(Ruleset{fd, attr.Handled_access_fs})
	if err := noNewPrivileges(); err != nil {
		return err
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, fd, 0, 0); errno != 0 {
		return os.NewSyscallError("landlock_restrict_self", errno)
	}
	return nil
}

// Allow grants rights below a path. If that fails the path stays inaccessible, which is safe.
func (r Ruleset) Allow(path string, rights uint64) {
	if fd, err := OpenPath(path); err == nil {
		r.allow(fd, rights)
		_ = unix.Close(fd)
	}
}

// AllowTerminal lets a program open fd again by a name such as /dev/stdout, if it is a terminal.
func (r Ruleset) AllowTerminal(fd int) {
	if _, err := unix.IoctlGetTermios(fd, unix.TCGETS); err == nil {
		r.allow(fd, FileRights)
	}
}

func (r Ruleset) allow(fd int, rights uint64) {
	if !IsDir(fd) {
		rights &= FileRights
	}
	rule := unix.LandlockPathBeneathAttr{Allowed_access: rights & r.handled, Parent_fd: int32(fd)}
	_, _, _ = unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, r.fd, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
}
