package jail

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"chela/internal/host/jail/keeper"
)

// Start starts c in the session's namespaces, in place of cmd.Start. Of cmd it takes the environment, the three
// standard streams, which must be files or nil, and Setctty. The command is a child of this process and leads a
// session of its own, so cmd.Wait and cmd.Process work as usual.
func (n *Network) Start(cmd *exec.Cmd, c keeper.Command) error {
	c.Env, c.Terminal = cmd.Environ(), cmd.SysProcAttr != nil && cmd.SysProcAttr.Setctty
	if err := checkArguments(slices.Concat(c.Args, c.Env)); err != nil {
		return err
	}
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer null.Close()
	stdio := []*os.File{null, null, null}
	for i, stream := range []any{cmd.Stdin, cmd.Stdout, cmd.Stderr} {
		if file, ok := stream.(*os.File); ok {
			stdio[i] = file
		} else if stream != nil {
			return errors.New("a sandboxed command's input and output must be files or pipes")
		}
	}
	return n.withShared(func(ns *Namespace) error {
		if err := n.beforeCommand(ns); err != nil {
			return err
		}
		reply, _, err := ns.keeper.ask(keeper.Request{Op: keeper.OpStart, Command: c}, stdio...)
		if err == nil {
			cmd.Process, err = os.FindProcess(reply.PID)
		}
		return err
	})
}

// checkArguments refuses what exec would. If exec itself failed, the keeper could not name the process for chela to
// reap.
func checkArguments(all []string) error {
	const pointerSize, spare = 8, 4096
	stack := unix.Rlimit{Cur: 8 << 20}
	_ = unix.Getrlimit(unix.RLIMIT_STACK, &stack) // the usual limit stands in
	room := int(min(stack.Cur/4, 6<<20)) - spare
	for _, s := range all {
		if room -= len(s) + 1 + pointerSize; room < 0 || len(s) >= 32*os.Getpagesize() {
			return os.NewSyscallError("exec", unix.E2BIG)
		}
	}
	return nil
}

// OpenTerminal opens a pseudo-terminal that has a name inside the session's namespaces.
func (n *Network) OpenTerminal() (master, slave *os.File, err error) {
	err = n.withShared(func(ns *Namespace) error {
		_, files, err := ns.keeper.ask(keeper.Request{Op: keeper.OpTerminal})
		if err == nil {
			master, slave = files[0], files[1]
		}
		return err
	})
	return master, slave, err
}

// withShared calls use with the namespace that the session's commands share, after starting it if need be.
func (n *Network) withShared(use func(*Namespace) error) error {
	n.retire((*Namespace).isGone)
	n.changing.Lock()
	defer n.changing.Unlock()
	defer n.postponeRetiring()
	for _, ns := range n.current() {
		if ns.shared {
			return use(ns)
		}
	}
	k, err := startKeeper()
	if err != nil {
		return err
	}
	ns := newNamespace(k, true)
	n.add(ns)
	return use(ns)
}

// StartBubblewrap starts cmd, which must run bubblewrap on keeper.EnterArgs in a new network namespace, and makes that
// namespace part of the session's network. mounts are those that bubblewrap was given.
func (n *Network) StartBubblewrap(cmd *exec.Cmd, mounts []keeper.Mount) error {
	program, err := os.Open(keeper.Program)
	if err != nil {
		return err
	}
	defer program.Close()
	ours, theirs, err := keeper.NewChannel()
	if err != nil {
		return err
	}
	const first = 3 // the descriptor of ExtraFiles[0]
	files := make([]*os.File, keeper.ChannelFD-first+1)
	copy(files, cmd.ExtraFiles)
	files[keeper.ProgramFD-first], files[keeper.ChannelFD-first] = program, theirs
	cmd.ExtraFiles, cmd.Dir = files, "/"
	keeper.PrepareMountPoints(mounts)
	n.retire((*Namespace).isGone)
	ns, earlier := newNamespace(&client{channel: ours}, false), n.Ports()
	err = cmd.Start()
	_ = theirs.Close()
	if err != nil {
		ns.close()
		return err
	}
	if err = n.beforeCommand(ns); err == nil {
		n.connectServers(ns, earlier)
		_, _, err = ns.keeper.ask(keeper.Request{Op: keeper.OpStart, Command: keeper.Command{Mounts: mounts}})
	}
	if err != nil {
		ns.close()
		if errors.Is(err, errKeeperGone) { // bubblewrap failed, and its output and exit status say why
			return nil
		}
		_ = cmd.Wait()
		return err
	}
	n.changing.Lock()
	defer n.changing.Unlock()
	n.add(ns)
	n.postponeRetiring()
	return nil
}

// Probe returns an error if this process cannot run commands in namespaces of its own making.
func Probe() error {
	k, err := startKeeper()
	if err == nil {
		k.close()
	}
	return err
}

func startKeeper() (*client, error) {
	k, err := startKeeperWith(unix.CLONE_NEWUSER)
	if err != nil && os.Geteuid() == 0 { // root needs no user namespace, which the system may have turned off
		if k, secondErr := startKeeperWith(0); secondErr == nil {
			return k, nil
		}
	}
	return k, err
}

func startKeeperWith(userNamespace uintptr) (*client, error) {
	ours, theirs, err := keeper.NewChannel()
	if err != nil {
		return nil, err
	}
	k := &client{channel: ours}
	k.process, err = os.StartProcess(keeper.Program, []string{keeper.Name}, &os.ProcAttr{
		Dir: "/", Env: keeper.Environment(), Files: []*os.File{theirs, nil, nil},
		Sys: &syscall.SysProcAttr{
			Setsid:     true,
			Cloneflags: userNamespace | unix.CLONE_NEWNS | unix.CLONE_NEWNET | unix.CLONE_NEWIPC,
			// The keeper has no user id in its namespace yet, so it would lose its capabilities on exec.
			AmbientCaps: keptCapabilities(),
		},
	})
	_ = theirs.Close()
	if err != nil {
		k.close()
		return nil, fmt.Errorf("no namespace can be made: %w", errors.Unwrap(err))
	}
	if userNamespace != 0 {
		err = mapIDs(k)
	}
	if err == nil {
		_, _, err = k.ask(keeper.Request{Op: keeper.OpSetUp})
	}
	if err != nil {
		k.close()
		return nil, err
	}
	return k, nil
}

// keptCapabilities lists what a keeper needs, and for root, what its commands keep.
func keptCapabilities() []uintptr {
	kept := []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_SYS_PTRACE}
	if os.Geteuid() == 0 {
		kept = append(kept, unix.CAP_CHOWN, unix.CAP_DAC_OVERRIDE, unix.CAP_FOWNER, unix.CAP_FSETID, unix.CAP_NET_BIND_SERVICE)
	}
	return kept
}

// mapIDs makes ids mean inside a keeper's user namespace what they mean outside: all of them for root, and for
// other users their own. Go could do this before exec, but not from a process that has closed its memory to others,
// as chela has.
func mapIDs(k *client) error {
	if _, _, err := k.ask(keeper.Request{Op: keeper.OpBusy}); err != nil { // its answer shows that exec is over
		return err
	}
	dir := fmt.Sprintf("/proc/%d/", k.process.Pid)
	for name, own := range map[string]int{"uid_map": os.Geteuid(), "gid_map": os.Getegid()} {
		if os.Geteuid() == 0 && writeOnce(dir+name, identityMap("/proc/self/"+name)) == nil {
			continue
		}
		if name == "gid_map" {
			_ = writeOnce(dir+"setgroups", "deny") // if this fails, so does the next step
		}
		if err := writeOnce(dir+name, fmt.Sprintln(own, own, 1)); err != nil {
			return fmt.Errorf("the namespace grants no capabilities: %w", err)
		}
	}
	return nil
}

// identityMap maps each id that this process's own map holds to itself.
func identityMap(ownMap string) (lines string) {
	text, _ := os.ReadFile(ownMap) // the kernel refuses an empty map
	for line := range strings.Lines(string(text)) {
		if fields := strings.Fields(line); len(fields) == 3 {
			lines += fmt.Sprintln(fields[0], fields[0], fields[2])
		}
	}
	return lines
}

func writeOnce(path, text string) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.WriteString(file, text)
	return err
}
