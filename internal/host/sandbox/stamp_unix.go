//go:build unix

package sandbox

import "golang.org/x/sys/unix"

func stampOf(path string) stamp {
	var stat unix.Stat_t
	if unix.Lstat(path, &stat) != nil {
		return stamp{}
	}
	return stamp{stat.Ino, stat.Ctim.Nano()}
}
