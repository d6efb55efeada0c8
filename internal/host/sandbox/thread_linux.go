package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"chela/internal/base/fspath"
)

// onDisposableThread runs do on an OS thread that is discarded afterwards, so that do may restrict the
// thread permanently.
func onDisposableThread(do func() error) error {
	done := make(chan error, 1)
	go func() {
		defer func() {
			if panicked := recover(); panicked != nil { // no caller's recover reaches this goroutine
				done <- fmt.Errorf("crashed: %v", panicked)
			}
		}()
		runtime.LockOSThread()
		if unix.Gettid() != unix.Getpid() {
			done <- do()
			return
		}
		// This is the main thread, which cannot be discarded. Keeping it locked forces the next
		// goroutine onto another thread.
		defer runtime.UnlockOSThread()
		done <- onDisposableThread(do)
	}()
	return <-done
}

// privateMounts moves the thread into its own mount namespace.
func privateMounts() error {
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return err
	}
	return unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, "")
}

// mountOverHidden places empty mounts over the hidden paths inside writable folders, and mounts back the
// accessible paths below them. Landlock then prevents the program from unmounting them.
func mountOverHidden(zs zones) error {
	if err := privateMounts(); err != nil {
		return err
	}
	nested, pinned := zs.nestedRestrictions(), zs.pinnedDirs()
	mounts := slices.DeleteFunc(zs.mounts(), func(z zone) bool {
		return !slices.Contains(pinned, z.path) && !slices.ContainsFunc(nested, func(e zone) bool { return fspath.WithinFold(e.path, z.path) })
	})
	sources, dirs := make([]string, len(mounts)), make([]bool, len(mounts))
	for i, z := range mounts { // open them all before any is mounted over
		fd, err := openPath(z.path)
		if err != nil {
			return fmt.Errorf("%s: %w", z.path, err)
		}
		defer func() { _ = unix.Close(fd) }()
		sources[i], dirs[i] = fmt.Sprint("/proc/thread-self/fd/", fd), isDir(z.path)
	}
	for i, z := range mounts {
		err := ensureMountPoint(z.path, dirs[i])
		switch {
		case err != nil:
		case z.access != none:
			err = unix.Mount(sources[i], z.path, "", unix.MS_BIND|unix.MS_REC, "")
		case dirs[i]:
			err = unix.Mount("tmpfs", z.path, "tmpfs", 0, "mode=0700")
		default:
			err = unix.Mount(os.DevNull, z.path, "", unix.MS_BIND, "")
		}
		if err != nil {
			return fmt.Errorf("mounting %s: %w", z.path, err)
		}
	}
	for _, z := range mounts {
		if z.access != Write {
			if err := unix.Mount("", z.path, "", unix.MS_REMOUNT|unix.MS_BIND|unix.MS_RDONLY|unix.MS_NODEV|unix.MS_NOSUID, ""); err != nil {
				return fmt.Errorf("sealing %s: %w", z.path, err)
			}
		}
	}
	return nil
}

// ensureMountPoint recreates path if an earlier mount has hidden it.
func ensureMountPoint(path string, dir bool) error {
	if _, err := os.Lstat(path); err == nil {
		return nil
	}
	if dir {
		return os.MkdirAll(path, 0o700)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, nil, 0o600)
}

// dropCapabilities leaves root only what unpacking and building need. With no_new_privs set, no
// program gets the others back.
func dropCapabilities() error {
	const kept = 1<<unix.CAP_CHOWN | 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER | 1<<unix.CAP_FSETID | 1<<unix.CAP_NET_BIND_SERVICE
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var sets [2]unix.CapUserData
	if err := unix.Capget(&header, &sets[0]); err != nil {
		return os.NewSyscallError("capget", err)
	}
	sets = [2]unix.CapUserData{{Effective: sets[0].Effective & kept, Permitted: sets[0].Permitted & kept}}
	return os.NewSyscallError("capset", unix.Capset(&header, &sets[0]))
}

func auditArch() uint32 {
	return map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
}

// blockNetwork allows the thread to create only local sockets. It uses seccomp, because Landlock on most kernels
// covers only TCP. It also blocks io_uring and the other system-call tables, which could bypass the filter.
func blockNetwork() error {
	const (
		load, equal, atLeast, answer = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ, unix.BPF_JMP | unix.BPF_JGE, unix.BPF_RET
		number, arch, firstArgument  = 0, 4, 16
		x32Calls                     = 0x40000000
	)
	filter := []unix.SockFilter{ // Jt and Jf count the lines to skip
		{Code: load, K: arch},
		{Code: equal, K: auditArch(), Jf: 8},
		{Code: load, K: number},
		{Code: atLeast, K: x32Calls, Jt: 6},
		{Code: equal, K: unix.SYS_IO_URING_SETUP, Jt: 5},
		{Code: equal, K: unix.SYS_SOCKET, Jf: 3},
		{Code: load, K: firstArgument},
		{Code: equal, K: unix.AF_UNIX, Jt: 1},
		{Code: equal, K: unix.AF_NETLINK, Jf: 1},
		{Code: answer, K: unix.SECCOMP_RET_ALLOW},
		{Code: answer, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EACCES)},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return os.NewSyscallError("seccomp", errno)
	}
	return nil
}
