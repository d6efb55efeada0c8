//go:build unix

package child

import (
	_ "embed" // the watchdog's script
	"fmt"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"
)

//go:embed watchdog.sh
var watchdogScript string

// RegisterScript is the shell script that starts a command given to Watchdog.Start, which is in "$@". It holds
// the watchdog's pipe until it has given its own id, so the watchdog cannot see the pipe end without
// knowing of the command.
const RegisterScript = `echo "+ $$" >&3 && exec "$@" 3>&-`

// Watchdog runs the watchdog: a small shell in a session of its own, which ends the commands if this process dies.
type Watchdog struct {
	marker string

	mu     sync.Mutex
	dog    *os.Process
	pipe   *os.File // to the watchdog; nil while there is none
	groups map[int]bool
	closed bool
	wait   sync.WaitGroup
}

// watch starts a watchdog if none runs. The caller holds the lock.
func (k *Watchdog) watch() error {
	if k.pipe != nil {
		return nil
	}
	from, to, err := os.Pipe()
	if err != nil {
		return err
	}
	defer from.Close()
	dog := exec.Command("/bin/sh", "-c", watchdogScript, "watchdog", k.marker)
	dog.Stdin, dog.Dir, dog.Env = from, "/", []string{"PATH=/usr/bin:/bin:/run/current-system/sw/bin"}
	dog.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := dog.Start(); err != nil {
		_ = to.Close()
		return fmt.Errorf("commands need /bin/sh, which would not start: %w", err)
	}
	k.dog, k.pipe = dog.Process, to
	for group := range k.groups {
		fmt.Fprintln(to, "+", group)
	}
	k.wait.Go(func() {
		_ = dog.Wait()
		k.mu.Lock()
		defer k.mu.Unlock()
		_ = to.Close()
		// Someone killed it. If no other can start now, the next command reports that.
		if k.pipe = nil; !k.closed && !dog.ProcessState.Exited() {
			_ = k.watch()
		}
	})
	return nil
}

// Start runs cmd, which begins with RegisterScript and has mark in its environment, in a session of its own.
// That also keeps it from the user's terminal. begin is cmd.Start, or a sandbox's stand-in for it.
func (k *Watchdog) Start(cmd *exec.Cmd, mark string, begin func(*exec.Cmd) error) (*ProcessTree, error) {
	return k.start(cmd, mark, true, begin)
}

func (k *Watchdog) start(cmd *exec.Cmd, mark string, enlists bool, begin func(*exec.Cmd) error) (*ProcessTree, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if err := k.watch(); err != nil {
		return nil, err
	}
	if enlists {
		cmd.ExtraFiles = []*os.File{k.pipe}
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := begin(cmd); err != nil {
		return nil, err
	}
	if !enlists {
		fmt.Fprintln(k.pipe, "+", cmd.Process.Pid)
	}
	if k.groups == nil {
		k.groups = map[int]bool{}
	}
	k.groups[cmd.Process.Pid] = true
	return &ProcessTree{keeper: k, group: cmd.Process.Pid, members: newMembers(cmd.Process.Pid, mark)}, nil
}

// Close ends the watchdog, and with it every family that was not released.
func (k *Watchdog) Close() {
	k.mu.Lock()
	k.closed = true
	_ = k.pipe.Close()
	dog := k.dog
	k.mu.Unlock()
	done := make(chan struct{})
	go func() {
		k.wait.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(3 * termGrace): // a stopped watchdog must not hold up the exit
		_ = dog.Kill()
		<-done
	}
}

// ProcessTree is the processes of one command.
type ProcessTree struct {
	keeper  *Watchdog
	group   int
	members *members
}

// Alive reports whether any of them still runs.
func (f *ProcessTree) Alive() bool { return len(f.members.targets()) > 0 }

func (f *ProcessTree) signal(kill bool) {
	signal := syscall.SIGTERM
	if kill {
		signal = syscall.SIGKILL
	}
	for _, target := range f.members.targets() {
		_ = syscall.Kill(target, signal) // it may have just ended
	}
}

// Release makes the watchdog forget the group, whose number the system may now use again.
func (f *ProcessTree) Release() {
	f.keeper.mu.Lock()
	defer f.keeper.mu.Unlock()
	delete(f.keeper.groups, f.group)
	if f.keeper.pipe != nil {
		fmt.Fprintln(f.keeper.pipe, "-", f.group)
	}
}

// groupTarget lists a process group, as kill takes it, if it has any member.
func groupTarget(group int) []int {
	if syscall.Kill(-group, 0) != nil {
		return nil
	}
	return []int{-group}
}
