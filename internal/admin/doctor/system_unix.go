//go:build unix

package doctor

import "golang.org/x/sys/unix"

func freeSpace(dir string) (uint64, error) {
	var system unix.Statfs_t
	err := unix.Statfs(dir, &system)
	return uint64(system.Bavail) * uint64(system.Bsize), err //nolint:unconvert // their types differ between systems
}

func writable(path string) bool { return unix.Access(path, unix.W_OK) == nil }
