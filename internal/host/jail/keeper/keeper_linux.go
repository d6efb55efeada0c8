package keeper

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"chela/internal/host/jail/restrict"
)

// session is the state of a session's keeper. chela starts that in new user, mount, network and IPC namespaces.
type session struct {
	proc      *os.Root // the host's /proc
	init      *os.Process
	initInput *os.File
	initFD    int // a pidfd, by which a thread joins the namespace of init
}

func keep() error {
	var s session
	serve(Channel{os.Stdin}, s.handle)
	if s.init != nil {
		_ = s.initInput.Close()
		_, _ = s.init.Wait() // it ends after every command has
	}
	return nil
}

func (s *session) handle(req Request, given []int) (reply Reply, made []int, err error) {
	if s.init != nil && hasEnded(s.initFD, 0) {
		syscall.Exit(failedStatus) // no command can run without it, and chela starts another keeper
	}
	switch req.Op {
	case OpSetUp:
		err = s.setUp()
	case OpStart:
		reply.PID, err = s.start(req.Command, given)
	case OpTerminal:
		made, err = openTerminal()
	case OpBusy:
		reply.Busy = othersRunning(1)
	default:
		return answerAboutNetwork(s.proc, req)
	}
	return reply, made, err
}

func (s *session) setUp() (err error) {
	if err := protect(Name); err != nil {
		return err
	}
	if err := raiseLoopback(); err != nil {
		return fmt.Errorf("the namespace grants no capabilities: %w", err)
	}
	// chela binds ports such as 53 from outside. If this is refused, only those ports are.
	_ = os.WriteFile("/proc/sys/net/ipv4/ip_unprivileged_port_start", []byte("0"), 0)
	if s.proc, err = os.OpenRoot("/proc"); err != nil {
		return err
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return os.NewSyscallError("mount", err)
	}
	if err := unix.Mount("devpts", "/dev/pts", "devpts", unix.MS_NOSUID|unix.MS_NOEXEC, "newinstance,ptmxmode=0666,mode=0600,max=256"); err != nil {
		return os.NewSyscallError("mounting /dev/pts", err)
	}
	if err := s.startInit(); err != nil {
		return err
	}
	// A trial shows whether the kernel is new enough, and whether a security module objects.
	return restrict.OnDisposableThread(func() error { return s.join(Command{Dir: "/"}, nil) })
}

func raiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer CloseAll(fd)
	lo, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	lo.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, lo)
}

func (s *session) startInit() error {
	input, toInput, err := os.Pipe()
	if err != nil {
		return err
	}
	defer input.Close()
	fromErrors, errs, err := os.Pipe()
	if err != nil {
		return err
	}
	defer fromErrors.Close()
	s.initInput = toInput
	s.init, err = os.StartProcess(Program, []string{InitName}, &os.ProcAttr{
		Files: []*os.File{input, nil, errs},
		Sys:   &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWPID, PidFD: &s.initFD},
	})
	_ = errs.Close()
	if err != nil {
		return err
	}
	if text, _ := io.ReadAll(fromErrors); len(text) > 0 {
		return errors.New(strings.TrimSpace(strings.TrimPrefix(string(text), failedText)))
	}
	return nil
}

// start starts a command from a thread that has taken on its confinement. The command becomes a child of chela, not
// of the keeper, so chela waits for it and signals it like any other.
func (s *session) start(c Command, stdio []int) (pid int, err error) {
	err = restrict.OnDisposableThread(func() error {
		if err := s.join(c, stdio); err != nil {
			return err
		}
		attr := &syscall.ProcAttr{Env: c.Env, Sys: &syscall.SysProcAttr{Cloneflags: unix.CLONE_PARENT, Setsid: true, Setctty: c.Terminal}}
		for _, fd := range stdio {
			attr.Files = append(attr.Files, uintptr(fd))
		}
		pid, err = syscall.ForkExec("/bin/sh", throughShell(c.Args), attr)
		return os.NewSyscallError("exec", err)
	})
	return pid, err
}

// join gives the calling thread all that a command is to inherit from it.
func (s *session) join(c Command, stdio []int) error {
	if err := unix.Setns(s.initFD, unix.CLONE_NEWPID); err != nil {
		return os.NewSyscallError("setns", err)
	}
	if err := buildView(c.Mounts, c.Links); err != nil {
		return err
	}
	if err := confine(c.Mounts, stdio); err != nil {
		return err
	}
	if err := os.Chdir(c.Dir); err != nil { // the thread has had a folder of its own since it left the mounts
		return fmt.Errorf("the working folder is not visible in the sandbox: %w", err)
	}
	return nil
}

// throughShell has /bin/sh start a program, so that a missing one gives the usual message and exit status.
func throughShell(args []string) []string {
	return append([]string{"sh", "-c", `exec "$@"`, "sh"}, args...)
}

// confine restricts the calling thread, whose mounts are in place. A read-only mount still lets a program write to
// a named pipe or connect to a socket, so Landlock closes those where the kernel has it.
func confine(mounts []Mount, stdio []int) error {
	if restrict.LandlockABI() >= restrict.ABITruncate {
		const rights = restrict.WriteRights | restrict.SocketRights
		err := restrict.Landlock(rights|restrict.DeviceRights, false, func(r restrict.Ruleset) {
			r.Allow("/dev", rights)
			for _, m := range mounts {
				if m.Writable {
					r.Allow(m.Path, rights)
				}
			}
			for _, fd := range stdio {
				r.AllowTerminal(fd)
			}
		})
		if err != nil {
			return err
		}
	}
	return errors.Join(restrict.FilterCalls(restrict.Internet), restrict.DropCapabilities(), restrict.WithholdInheritedFiles())
}

// openTerminal returns the master and the slave of a new pseudo-terminal.
func openTerminal() ([]int, error) {
	const flags = unix.O_RDWR | unix.O_NOCTTY | unix.O_CLOEXEC
	master, err := unix.Open("/dev/pts/ptmx", flags, 0)
	if err != nil {
		return nil, os.NewSyscallError("opening a terminal", err)
	}
	if err = unix.IoctlSetPointerInt(master, unix.TIOCSPTLCK, 0); err == nil {
		slave, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(master), unix.TIOCGPTPEER, flags)
		if errno == 0 {
			return []int{master, int(slave)}, nil
		}
		err = errno
	}
	CloseAll(master)
	return nil, os.NewSyscallError("opening a terminal", err)
}
