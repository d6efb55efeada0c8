//go:build unix

package isolate

import (
	"os/exec"
	"syscall"
	"time"
)

// CPUTime is the processor time that this process has used.
func CPUTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for wrong arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// killAfterCPU has the system kill this process after so much processor time. It is for compiled WebAssembly, which Go
// cannot interrupt and which can therefore keep enforce from running.
func killAfterCPU(limit time.Duration) {
	seconds := uint64(limit / time.Second)
	_ = syscall.Setrlimit(syscall.RLIMIT_CPU, &syscall.Rlimit{Cur: seconds, Max: seconds}) // it fails if the limit is already lower
}

// killed reports whether the system killed a child, which it does for want of time or memory.
func killed(exit *exec.ExitError) bool {
	status, ok := exit.Sys().(syscall.WaitStatus)
	return ok && status.Signaled() && status.Signal() == syscall.SIGKILL
}
