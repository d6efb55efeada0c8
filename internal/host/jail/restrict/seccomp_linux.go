package restrict

import (
	"errors"
	"os"
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Sockets says which sockets a program may make.
type Sockets int

// Each value allows what those before it do.
const (
	// PairsOnly allows connected pairs, which cannot be pointed at another program's socket.
	PairsOnly Sockets = iota
	// Local allows Unix sockets.
	Local
	// Internet allows IPv4 and IPv6, which a network namespace confines. Other families, such as vsock, it does not.
	Internet
)

// The offsets of the fields of struct seccomp_data. On a little-endian processor, an argument's offset is that
// of its low half, which is all that the kernel reads of the arguments tested here.
const (
	numberField    = 0
	archField      = 4
	firstArgument  = 16
	secondArgument = 24
)

// ErrProcessor says that there is no filter for this kind of processor.
var ErrProcessor = errors.New("chela cannot filter system calls on " + runtime.GOARCH)

func auditArch() uint32 {
	return map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
}

// FilterCalls denies the calling thread what neither namespaces nor Landlock confine: other sockets, the kernel's
// keyrings, and typing into a terminal. It also denies io_uring and the 32-bit tables of system calls, which would
// get round the filter.
func FilterCalls(sockets Sockets) error {
	if auditArch() == 0 {
		return ErrProcessor
	}
	if err := noNewPrivileges(); err != nil {
		return err
	}
	filter := buildFilter(sockets)
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	// Without this flag, kernels before 5.16 slow the program down with a defence that guards only its own memory.
	const flags = unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return os.NewSyscallError("seccomp", errno)
	}
	return nil
}

type filter = []unix.SockFilter

func buildFilter(sockets Sockets) filter {
	const x32Calls, typeMask = 0x40000000, 0xf
	allow, deny, missing := answer(unix.SECCOMP_RET_ALLOW), fail(unix.EACCES), fail(unix.ENOSYS)
	families, pairs := []uint32{unix.AF_NETLINK}, allow
	switch sockets {
	case Internet:
		families = append(families, unix.AF_UNIX, unix.AF_INET, unix.AF_INET6)
	case Local:
		families = append(families, unix.AF_UNIX)
	case PairsOnly: // one of a pair of datagram sockets can still send to any path
		pairs = slices.Concat(load(secondArgument), filter{{Code: unix.BPF_ALU | unix.BPF_AND, K: typeMask}},
			ifAny(allow, unix.SOCK_STREAM, unix.SOCK_SEQPACKET), deny)
	}
	return slices.Concat(
		load(archField), filter{{Code: unix.BPF_JMP | unix.BPF_JEQ, K: auditArch(), Jt: 1}}, missing,
		load(numberField), filter{{Code: unix.BPF_JMP | unix.BPF_JGE, K: x32Calls, Jf: 1}}, missing,
		ifAny(missing, unix.SYS_IO_URING_SETUP, unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY),
		ifAny(slices.Concat(load(secondArgument), ifAny(deny, unix.TIOCSTI, unix.TIOCLINUX), allow), unix.SYS_IOCTL),
		ifAny(slices.Concat(load(firstArgument), ifAny(allow, families...), deny), unix.SYS_SOCKET),
		ifAny(slices.Concat(load(firstArgument), ifAny(pairs, unix.AF_UNIX), deny), unix.SYS_SOCKETPAIR),
		allow,
	)
}

func load(field uint32) filter {
	return filter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: field}}
}

func answer(action uint32) filter { return filter{{Code: unix.BPF_RET, K: action}} }

func fail(errno unix.Errno) filter { return answer(unix.SECCOMP_RET_ERRNO | uint32(errno)) }

// ifAny runs then, which must end in an answer, if the loaded field has one of the values.
func ifAny(then filter, values ...uint32) (lines filter) {
	for _, value := range values {
		lines = append(append(lines, unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ, K: value, Jf: uint8(len(then))}), then...)
	}
	return lines
}
