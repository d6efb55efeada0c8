//go:build linux && (amd64 || arm64)

package isolate

import (
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// confine leaves every thread of this process only the system calls that computing needs. It keeps the pipes that it
// has, and can open nothing, start no program and signal no other process. On a kernel without seccomp it does nothing.
func confine() {
	runtime.LockOSThread() // no_new_privs must be set on the thread that installs the filter
	defer runtime.UnlockOSThread()
	filter := computeOnly()
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == nil {
		_, _, _ = unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC, uintptr(unsafe.Pointer(&program)))
	}
}

func computeOnly() []unix.SockFilter {
	const (
		load, equal, hasBits        = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ, unix.BPF_JMP | unix.BPF_JSET
		number, arch, firstArgument = 0, 4, 16
	)
	allow := unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW}
	// With ENOSYS, the C library falls back from clone3, whose flags a filter cannot read, to clone.
	refuse := unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)}
	native := map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
	filter := []unix.SockFilter{ // Jt and Jf count the lines to skip
		{Code: load, K: arch}, {Code: equal, K: native, Jt: 1}, refuse,
		{Code: load, K: number},
		{Code: equal, K: unix.SYS_CLONE, Jf: 4}, {Code: load, K: firstArgument}, {Code: hasBits, K: unix.CLONE_THREAD, Jf: 1}, allow, refuse,
		{Code: equal, K: unix.SYS_TGKILL, Jf: 4}, {Code: load, K: firstArgument}, {Code: equal, K: uint32(unix.Getpid()), Jf: 1}, allow, refuse,
	}
	for _, call := range []uint32{
		unix.SYS_FUTEX, unix.SYS_READ, unix.SYS_PREAD64, unix.SYS_WRITE, unix.SYS_CLOSE, unix.SYS_EXIT, unix.SYS_EXIT_GROUP,
		unix.SYS_MMAP, unix.SYS_MUNMAP, unix.SYS_MREMAP, unix.SYS_MPROTECT, unix.SYS_MADVISE, unix.SYS_BRK,
		unix.SYS_RT_SIGACTION, unix.SYS_RT_SIGPROCMASK, unix.SYS_RT_SIGRETURN, unix.SYS_SIGALTSTACK, unix.SYS_RESTART_SYSCALL,
		unix.SYS_NANOSLEEP, unix.SYS_CLOCK_NANOSLEEP, unix.SYS_CLOCK_GETTIME, unix.SYS_GETTIMEOFDAY, unix.SYS_GETRUSAGE, unix.SYS_GETRANDOM,
		unix.SYS_SCHED_YIELD, unix.SYS_SCHED_GETAFFINITY, unix.SYS_GETPID, unix.SYS_GETTID, unix.SYS_SET_ROBUST_LIST, unix.SYS_RSEQ,
		unix.SYS_EPOLL_CREATE1, unix.SYS_EPOLL_CTL, unix.SYS_EPOLL_PWAIT, unix.SYS_EVENTFD2,
	} {
		filter = append(filter, unix.SockFilter{Code: equal, K: call, Jf: 1}, allow)
	}
	return append(filter, refuse)
}

// wrapperFor returns nil, because on Linux the child confines itself.
func wrapperFor(_, _ string) []string { return nil }
