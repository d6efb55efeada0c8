//go:build linux

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// planVariable hands the plan to the copy of this program that runs inside the namespace.
const planVariable = "CHELA_BENCH_PLAN"

// runInNamespace carries out p in a new network namespace, so that nothing measured can reach the network
// or a service of this machine's.
func runInNamespace(ctx context.Context, p plan) error {
	encoded, err := json.Marshal(p)
	if err != nil {
		return err
	}
	inner := exec.CommandContext(ctx, "/proc/self/exe")
	inner.Env, inner.Stdout, inner.Stderr = append(os.Environ(), planVariable+"="+string(encoded)), os.Stdout, os.Stderr
	inner.Cancel = func() error { return inner.Process.Signal(syscall.SIGTERM) } // it has programs to end
	inner.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	if err := inner.Start(); err != nil {
		return fmt.Errorf("no network namespace can be made (%w); this needs what `unshare -rn true` needs", err)
	}
	if inner.Wait() != nil {
		return errors.New("there are no figures") // the child has already printed the reason
	}
	return nil
}

func runIsolated(ctx context.Context, encoded string) error {
	var p plan
	if err := json.Unmarshal([]byte(encoded), &p); err != nil {
		return err
	}
	if err := enableLoopback(); err != nil {
		return fmt.Errorf("the namespace cannot be set up (%w); this needs what `unshare -rn ip link set lo up` needs", err)
	}
	// Orphaned descendants become our children, so that they are still measured and killed.
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return err
	}
	defer killTree()
	return runPlan(ctx, p)
}

func enableLoopback() error {
	interfaces, err := net.Interfaces()
	if err != nil {
		return err
	}
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 {
			return fmt.Errorf("%s is up, so it is not a new one", i.Name)
		}
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}
