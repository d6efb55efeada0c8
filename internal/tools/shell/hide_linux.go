package shell

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"chela/internal/host/child"
)

// HideEnvironment keeps commands from reading this process's keys out of /proc. It blanks the
// kernel's view of the environment (Go has its own copy) and closes the process's memory to all
// but root. Each step is skipped where the system forbids it. Call it once, early in main.
func HideEnvironment() {
	const envStart, envEnd = 50, 51
	if fields := child.StatFields("self"); len(fields) > envEnd {
		start, _ := strconv.ParseInt(fields[envStart], 10, 64)
		end, _ := strconv.ParseInt(fields[envEnd], 10, 64)
		if memory, err := os.OpenFile("/proc/self/mem", os.O_WRONLY, 0); err == nil {
			if 0 < start && start < end {
				_, _ = memory.WriteAt(make([]byte, end-start), start)
			}
			_ = memory.Close()
		}
	}
	_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)
}
