//go:build unix

package guard

import (
	"time"

	"golang.org/x/sys/unix"
)

// changedAt returns when a file last changed. It uses the time that a command cannot set.
func changedAt(path string) (time.Time, error) {
	var stat unix.Stat_t
	err := unix.Lstat(path, &stat)
	return time.Unix(stat.Ctim.Unix()), err
}
