package doctor

import (
	"os"

	"golang.org/x/sys/windows"
)

func freeSpace(dir string) (offline uint64, err error) {
	name, err := windows.UTF16PtrFromString(dir)
	if err == nil {
		err = windows.GetDiskFreeSpaceEx(name, &offline, nil, nil)
	}
	return offline, err
}

// writable checks only the read-only attribute, which has no effect on a folder.
func writable(path string) bool {
	info, err := os.Stat(path)
	return err == nil && (info.IsDir() || info.Mode().Perm()&0o200 != 0)
}
