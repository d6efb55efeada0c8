package keeper

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Program is a path that starts this program, even after an upgrade has replaced its file.
const Program = "/proc/self/exe"

// failedStatus is the exit status of a process that could not play its role.
const failedStatus = 125

const failedText = "the sandbox could not be set up, so nothing was run: "

// Taking over in init works in every program that links the sandbox, tests included, and reads no config.
func init() { //nolint:gochecknoinits // it returns at once unless this process is a keeper
	var role func() error
	switch {
	case len(os.Args) > 2 && os.Args[1] == EnterFlag:
		role = func() error { return enter(os.Args[2:]) }
	case len(os.Args) != 1:
		return
	case os.Args[0] == Name:
		role = keep
	case os.Args[0] == InitName:
		role = beInit
	case os.Args[0] == GuestName:
		role = keepAsGuest
	default:
		return
	}
	if err := role(); err != nil {
		fmt.Fprintln(os.Stderr, failedText+err.Error())
		syscall.Exit(failedStatus)
	}
	syscall.Exit(0) // os.Exit would wait a second under the race detector
}

// protect keeps other processes of the same user from tracing this one or opening its files.
func protect(name string) error {
	title := append([]byte(name), 0) // else ps would call it "exe"
	_, _, _ = unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_NAME, uintptr(unsafe.Pointer(&title[0])), 0)
	return os.NewSyscallError("prctl", unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0))
}

// handler answers a request. It does not keep the descriptors that it is given, or those that it returns.
type handler func(req Request, given []int) (Reply, []int, error)

// serve answers requests until chela closes its end or dies.
func serve(c Channel, handle handler) {
	for serveOne(c, handle) == nil {
		continue
	}
}

func serveOne(c Channel, handle handler) error {
	var req Request
	given, err := c.Receive(&req)
	if err != nil {
		return err
	}
	reply, made, err := handle(req, given)
	CloseAll(given...)
	defer CloseAll(made...)
	if err != nil {
		reply.Error = err.Error()
	}
	return c.Send(reply, made...)
}

// answerAboutNetwork handles the requests that every keeper takes. proc is a /proc in which this process appears.
func answerAboutNetwork(proc *os.Root, req Request) (Reply, []int, error) {
	switch req.Op {
	case OpSocket:
		fd, err := unix.Socket(req.Family, req.Type|unix.SOCK_CLOEXEC, 0)
		if err != nil {
			return Reply{}, nil, os.NewSyscallError("socket", err)
		}
		return Reply{}, []int{fd}, nil
	case OpPorts:
		return Reply{Listeners: listeners(proc, req.Known)}, nil, nil
	case OpBusy: // a guest ends by itself when it is not
		return Reply{Busy: true}, nil, nil
	default:
		return Reply{}, nil, errors.ErrUnsupported
	}
}
