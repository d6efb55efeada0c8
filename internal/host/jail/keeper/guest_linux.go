package keeper

import (
	"errors"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// enter runs inside bubblewrap, which has made the namespaces and the mounts. It hands chela the sockets that it
// asks for, starts a keeper for later requests, and then becomes the command.
func enter(args []string) error {
	CloseAll(ProgramFD)
	proc, err := os.OpenRoot("/proc")
	if err != nil {
		return err
	}
	channel := Channel{os.NewFile(ChannelFD, "chela")}
	var command *Command
	for command == nil {
		err := serveOne(channel, func(req Request, _ []int) (Reply, []int, error) {
			if req.Op == OpStart {
				command = &req.Command
				return Reply{}, nil, nil
			}
			return answerAboutNetwork(proc, req)
		})
		if err != nil {
			return err
		}
	}
	// bubblewrap is started with these ignored. Exec passes that on, but resets a signal that is handled.
	signal.Notify(make(chan os.Signal, 1), unix.SIGINT, unix.SIGQUIT)
	runtime.LockOSThread()
	if err := confine(command.Mounts, []int{0, 1, 2}); err != nil {
		return err
	}
	// The keeper has a process group of its own, so that Ctrl-C in the command's terminal does not end it. It is not
	// the command's child, since some programs wait for all of those.
	_, err = os.StartProcess(Program, []string{GuestName}, &os.ProcAttr{
		Dir: "/", Env: Environment(), Files: []*os.File{channel.File}, Sys: &syscall.SysProcAttr{Setpgid: true, Cloneflags: unix.CLONE_PARENT},
	})
	if err != nil {
		return err
	}
	return os.NewSyscallError("exec", syscall.Exec("/bin/sh", throughShell(args), os.Environ()))
}

// keepAsGuest answers chela for as long as the command, or anything that it started, is running.
func keepAsGuest() error {
	const bubblewrap, command = 1, 2 // their process ids
	proc, err := os.OpenRoot("/proc")
	if err = errors.Join(err, protect(GuestName)); err != nil {
		return err
	}
	go serve(Channel{os.Stdin}, func(req Request, _ []int) (Reply, []int, error) { return answerAboutNetwork(proc, req) })
	if fd, err := unix.PidfdOpen(command, 0); err == nil {
		hasEnded(fd, -1)
	}
	for pause := time.Millisecond; othersRunning(bubblewrap, os.Getpid()); pause = min(2*pause, 250*time.Millisecond) {
		time.Sleep(pause)
	}
	return nil
}

// Environment is all the environment that a keeper needs. With one processor it starts fewer threads.
func Environment() []string { return []string{"GOMAXPROCS=1"} }
