package guard

import (
	"os"
	"time"
)

// changedAt returns when a file last changed.
func changedAt(path string) (time.Time, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return time.Time{}, err
	}
	return info.ModTime(), nil
}
