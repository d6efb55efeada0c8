package jail

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"chela/internal/host/jail/keeper"
	"chela/internal/testkit/check"
)

// rig is a session with one writable folder.
type rig struct {
	*testing.T
	*Network
	dir    string
	mounts []keeper.Mount
}

func newRig(t *testing.T) *rig {
	if err := Probe(); err != nil {
		t.Skip(err)
	}
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	r := &rig{T: t, Network: NewNetwork(nil), dir: dir, mounts: []keeper.Mount{{Path: dir, Source: dir, Writable: true}}}
	t.Cleanup(r.Close)
	return r
}

func (r *rig) try(args ...string) (string, error) {
	from, to, err := os.Pipe()
	check.Must(r, err)
	defer from.Close()
	cmd := exec.Command("/bin/sh")
	cmd.Stdout, cmd.Stderr = to, to
	err = r.Start(cmd, keeper.Command{Args: args, Dir: r.dir, Mounts: r.mounts})
	if check.Must(r, to.Close()); err != nil {
		return "", err
	}
	out, _ := io.ReadAll(from)
	return string(out), cmd.Wait()
}

func (r *rig) run(script string) string {
	r.Helper()
	out, err := r.try("sh", "-c", script)
	if err != nil {
		r.Fatalf("%s: %v: %s", script, err, out)
	}
	return out
}

// leaveRunning starts a process that outlives its command, and returns a function that says whether it still runs.
func (r *rig) leaveRunning() func() bool {
	r.run(`exec 4>lock; flock 4; trap '' TERM; env -i setsid sleep 60 >/dev/null 2>&1 & echo $! >pid`)
	return r.locked
}

func (r *rig) locked() bool {
	file, err := os.Open(filepath.Join(r.dir, "lock"))
	if err != nil {
		return false
	}
	defer file.Close()
	return unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil
}

func (r *rig) keeperProcess() *os.Process { return r.current()[0].keeper.(*client).process }

func TestACommandEndsAsItWouldOutside(t *testing.T) {
	r := newRig(t)
	for script, want := range map[string]string{"exit 7": "exit status 7", "kill -9 $$": "signal: killed", "kill -INT $$": "signal: interrupt"} {
		_, err := r.try("sh", "-c", script)
		check.EqualText(t, err, want)
	}
	_, err := r.try("no-such-program")
	check.EqualText(t, err, "exit status 127")
	out, _ := r.try("printf", "%s", "\xff\xfe 字")
	check.Equal(t, out, "\xff\xfe 字")
	_, err = r.try("true", strings.Repeat("x", 32*os.Getpagesize()))
	check.ErrorIs(t, err, unix.E2BIG)
	check.Equal(t, r.run("id -u; ls /proc/self/fd"), fmt.Sprint(os.Getuid(), "\n0\n1\n2\n3\n"), "its user and open files")
}

func TestCommandsOfASessionSeeOnlyEachOther(t *testing.T) {
	r, other := newRig(t), newRig(t)
	r.run("sleep 60 >/dev/null 2>&1 & echo $! >pid")
	check.Omits(t, other.run("cat /proc/[0-9]*/comm"), "sleep", keeper.Name, filepath.Base(os.Args[0]))
	r.run("kill $(cat pid)")
	check.Eventually(t, "the orphan is reaped", r.current()[0].isIdle)
}

func TestACommandCannotTouchInit(t *testing.T) {
	r := newRig(t)
	running := r.leaveRunning()
	if name := r.run("cat /proc/1/comm"); name != keeper.InitName+"\n" {
		t.Fatalf("process 1 is %q", name)
	}
	r.run("for s in HUP INT QUIT TERM USR1 KILL STOP; do kill -s $s 1; done; ! ls /proc/1/root/ && ! cat /proc/1/environ")
	r.run("true")
	check.Equal(t, running(), true, "the session's other processes")
}

func TestAnIdleSessionHoldsNoProcess(t *testing.T) {
	r := newRig(t)
	served := make(chan struct{}, 9)
	r.idleTime = 20 * time.Millisecond
	r.beforeCommand = func(ns *Namespace) error {
		return ns.Serve("127.0.0.1:80", func(l net.Listener) {
			_, _ = l.Accept()
			served <- struct{}{}
		})
	}
	running := r.leaveRunning()
	process := r.keeperProcess()
	time.Sleep(5 * r.idleTime)
	check.Equal(t, running(), true, "a process that was left running")
	r.run("kill -9 $(cat pid)")
	<-served
	check.Equal(t, len(r.current()), 0)
	check.ErrorIs(t, process.Signal(syscall.Signal(0)), os.ErrProcessDone)

	r.idleTime = 0 // commands now meet the retiring of their namespace
	var all sync.WaitGroup
	r.beforeCommand = func(*Namespace) error { return nil }
	for range 3 {
		all.Go(func() {
			for range 3 {
				if out, err := r.try("sleep", "0.01"); err != nil {
					t.Error(err, out)
				}
			}
		})
	}
	all.Wait()
}

func TestAKilledKeeperIsReplaced(t *testing.T) {
	r := newRig(t)
	running := r.leaveRunning()
	check.Must(t, r.keeperProcess().Kill())
	check.Eventually(t, "its commands end", func() bool { return !running() })
	r.run("true")
}

func TestCommandsEndWhenChelaIsKilled(t *testing.T) {
	r := newRig(t)
	if dir := os.Getenv("JAIL_TEST_DIR"); dir != "" {
		r.dir, r.mounts = dir, []keeper.Mount{{Path: dir, Source: dir, Writable: true}}
		r.leaveRunning()
		r.run("touch started; sleep 60")
		return
	}
	host := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	host.Env = append(os.Environ(), "JAIL_TEST_DIR="+r.dir, "TMPDIR="+r.dir)
	check.Must(t, host.Start())
	check.Eventually(t, "the command starts", func() bool { _, err := os.Stat(r.dir + "/started"); return err == nil })
	check.Equal(t, r.locked(), true)
	check.Must(t, host.Process.Kill())
	_ = host.Wait()
	check.Eventually(t, "the command ends", func() bool { return !r.locked() })
}

func TestARefusalStopsTheCommand(t *testing.T) {
	r, refusal := newRig(t), errors.New("no proxy")
	r.beforeCommand = func(*Namespace) error { return refusal }
	_, err := r.try("touch", "ran")
	check.ErrorIs(t, err, refusal)
}

func TestALinkInPlaceOfAMountPointIsNotFollowed(t *testing.T) {
	r := newRig(t)
	own, shown, victim := r.dir+"/own", r.dir+"/shown", r.dir+"/victim"
	check.WriteFile(t, shown+"/a/b/file", "seen")
	check.Must(t, os.Mkdir(own, 0o700), os.Mkdir(victim, 0o700), os.Symlink(victim, own+"/a"))
	r.mounts = []keeper.Mount{{Path: shown, Source: own, Writable: true}, {Path: shown + "/a/b", Source: shown + "/a/b"}}
	check.Equal(t, r.run("echo new >shown/made; cat shown/a/b/file"), "seen")
	check.Equal(t, check.ReadFile(t, own+"/made"), "new\n")

	check.Must(t, os.RemoveAll(own+"/a"), os.Symlink(victim, own+"/a"))
	keeper.PrepareMountPoints(r.mounts)
	entries, _ := os.ReadDir(victim)
	info, err := os.Lstat(own + "/a")
	if len(entries) > 0 || err != nil || !info.IsDir() {
		t.Errorf("the link was followed or kept: %v, %v", entries, err)
	}
}

func TestATerminalHasANameInside(t *testing.T) {
	r := newRig(t)
	master, slave, err := r.OpenTerminal()
	check.Must(t, err)
	defer master.Close()
	cmd := exec.Command("/bin/sh")
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = slave, slave, slave, &syscall.SysProcAttr{Setctty: true}
	check.Must(t, r.Start(cmd, keeper.Command{Args: []string{"sh", "-c", "tty >/dev/tty; echo again >/dev/stdout"}, Dir: "/"}), slave.Close())
	out, _ := io.ReadAll(master)
	check.Must(t, cmd.Wait())
	check.Equal(t, string(out), "/dev/pts/0\r\nagain\r\n")
}

func TestAsAnOrdinaryUser(t *testing.T) { check.AsOrdinaryUser(t, "^TestA[CLT]") }
