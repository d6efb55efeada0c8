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
	markerName string

	mu      sync.Mutex
	process *os.Process
	pipe    *os.File // to the watchdog; nil while there is none
	groups  map[int]bool
	closed  bool
	wait    sync.WaitGroup
}

// ensureRunning starts a watchdog if none runs. The caller holds the lock.
func (w *Watchdog) ensureRunning() error {
	if w.pipe != nil {
		return nil
	}
	from, to, err := os.Pipe()
	if err != nil {
		return err
	}
	defer from.Close()
	shell := exec.Command("/bin/sh", "-c", watchdogScript, "watchdog", w.markerName)
	shell.Stdin, shell.Dir, shell.Env = from, "/", []string{"PATH=/usr/bin:/bin:/run/current-system/sw/bin"}
	shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := shell.Start(); err != nil {
		_ = to.Close()
		return fmt.Errorf("commands need /bin/sh, which would not start: %w", err)
	}
	w.process, w.pipe = shell.Process, to
	for group := range w.groups {
		fmt.Fprintln(to, "+", group)
	}
	w.wait.Go(func() {
		_ = shell.Wait()
		w.mu.Lock()
		defer w.mu.Unlock()
		_ = to.Close()
		// Someone killed it. If no other can start now, the next command reports that.
		if w.pipe = nil; !w.closed && !shell.ProcessState.Exited() {
			_ = w.ensureRunning()
		}
	})
	return nil
}

// Start runs cmd, which begins with RegisterScript and has mark in its environment, in a session of its own.
// That also keeps it from the user's terminal. begin is cmd.Start, or a sandbox's stand-in for it.
func (w *Watchdog) Start(cmd *exec.Cmd, marker string, startFunc func(*exec.Cmd) error) (*ProcessTree, error) {
	return w.start(cmd, marker, true, startFunc)
}

func (w *Watchdog) start(cmd *exec.Cmd, marker string, selfRegisters bool, startFunc func(*exec.Cmd) error) (*ProcessTree, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.ensureRunning(); err != nil {
		return nil, err
	}
	if selfRegisters {
		cmd.ExtraFiles = []*os.File{w.pipe}
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := startFunc(cmd); err != nil {
		return nil, err
	}
	if !selfRegisters {
		fmt.Fprintln(w.pipe, "+", cmd.Process.Pid)
	}
	if w.groups == nil {
		w.groups = map[int]bool{}
	}
	w.groups[cmd.Process.Pid] = true
	return &ProcessTree{watchdog: w, group: cmd.Process.Pid, finder: newProcessFinder(cmd.Process.Pid, marker)}, nil
}

// Close ends the watchdog, and with it every family that was not released.
func (w *Watchdog) Close() {
	w.mu.Lock()
	w.closed = true
	_ = w.pipe.Close()
	shell := w.process
	w.mu.Unlock()
	done := make(chan struct{})
	go func() {
		w.wait.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(3 * termGrace): // a stopped watchdog must not hold up the exit
		_ = shell.Kill()
		<-done
	}
}

// ProcessTree is the processes of one command.
type ProcessTree struct {
	watchdog *Watchdog
	group    int
	finder   *processFinder
}

// Alive reports whether any of them still runs.
func (t *ProcessTree) Alive() bool { return len(t.finder.targets()) > 0 }

func (t *ProcessTree) signal(kill bool) {
	signal := syscall.SIGTERM
	if kill {
		signal = syscall.SIGKILL
	}
	for _, target := range t.finder.targets() {
		_ = syscall.Kill(target, signal) // it may have just ended
	}
}

// Release makes the watchdog forget the group, whose number the system may now use again.
func (t *ProcessTree) Release() {
	t.watchdog.mu.Lock()
	defer t.watchdog.mu.Unlock()
	delete(t.watchdog.groups, t.group)
	if t.watchdog.pipe != nil {
		fmt.Fprintln(t.watchdog.pipe, "-", t.group)
	}
}

// groupTarget lists a process group, as kill takes it, if it has any member.
func groupTarget(group int) []int {
	if syscall.Kill(-group, 0) != nil {
		return nil
	}
	return []int{-group}
}
