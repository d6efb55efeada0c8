//go:build unix

package child

import (
	_ "embed" // the watchdog's script
	"fmt"
	"os"
	"os/exec"
	"sync"
	"syscall"
)

//go:embed watchdog.sh
var watchdogScript string

// RegisterScript is the shell script that must wrap a command given to Watchdog.Start; the command is in "$@". The
// script holds the watchdog's pipe open until it has sent its own process id, so the watchdog cannot see the pipe
// close without knowing about the command.
const RegisterScript = `echo "+ $$" >&3 && exec "$@" 3>&-`

// Watchdog ends the running commands if this process dies. It does so through a small shell script
// that runs in its own session.
type Watchdog struct {
	markerName string

	mu      sync.Mutex
	process *os.Process
	pipe    *os.File // the script's standard input; nil while the script is not running
	groups  map[int]bool
	closed  bool
	wait    sync.WaitGroup
}

// ensureRunning starts the watchdog's script unless it is running. The caller holds the lock.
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
		// Restart the script if it was killed. If that fails, the next command reports the error.
		if w.pipe = nil; !w.closed && !shell.ProcessState.Exited() {
			_ = w.ensureRunning()
		}
	})
	return nil
}

// Start runs cmd in its own session, which also detaches it from the user's terminal. The command must be wrapped
// in RegisterScript and have marker in its environment. startFunc is cmd.Start, or a sandbox's replacement for it.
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
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setsid = true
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

// Close stops the watchdog, which ends every process tree that was not released.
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
	if !closedWithin(done, 3*termGrace) { // a suspended watchdog must not hold up the exit
		_ = shell.Kill()
		<-done
	}
}

// ProcessTree is a command's process and all its descendants.
type ProcessTree struct {
	watchdog *Watchdog
	group    int
	finder   *processFinder
}

// Alive reports whether any of the processes is still running.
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

// groupTarget returns the kill(2) target for a process group, or nil if the group is empty.
func groupTarget(group int) []int {
	if syscall.Kill(-group, 0) != nil {
		return nil
	}
	return []int{-group}
}
