package isolate

import (
	"os/exec"
	"time"

	"golang.org/x/sys/windows"
)

// CPUTime is the processor time that this process has used.
func CPUTime() time.Duration {
	var created, exited, kernel, user windows.Filetime
	_ = windows.GetProcessTimes(windows.CurrentProcess(), &created, &exited, &kernel, &user) // it fails only for a wrong handle
	ticks := int64(kernel.HighDateTime+user.HighDateTime)<<32 + int64(kernel.LowDateTime) + int64(user.LowDateTime)
	return time.Duration(ticks) * 100 * time.Nanosecond
}

// killAfterCPU does nothing on Windows, where maxWait ends a child that cannot stop itself.
func killAfterCPU(time.Duration) {}

func killed(*exec.ExitError) bool { return false }
