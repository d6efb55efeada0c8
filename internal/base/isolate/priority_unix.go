//go:build unix

package isolate

import (
	"os"
	"strconv"
	"syscall"
)

// lowerPriority gives this process the lowest priority. On Linux each thread has its own, and new ones inherit it.
func lowerPriority() {
	const lowest = 19
	_ = syscall.Setpriority(syscall.PRIO_PROCESS, 0, lowest) // the work is still right without it
	threads, _ := os.ReadDir("/proc/self/task")
	for _, thread := range threads {
		id, _ := strconv.Atoi(thread.Name())
		_ = syscall.Setpriority(syscall.PRIO_PROCESS, id, lowest)
	}
}
