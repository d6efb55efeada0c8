package sandbox

import (
	"errors"
	"io"
	"os"
	"syscall"
)

const maxSmallFile = 4 << 20

var errNotSmall = errors.New("it is not a plain file of at most 4 MiB")

// readSmall reads a plain file of a modest size. A command may have put a pipe or a huge file in its place.
func readSmall(path string) ([]byte, error) {
	if info, err := os.Stat(path); err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() || info.Size() > maxSmallFile {
		return nil, errNotSmall
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, errNotSmall
	}
	data, err := io.ReadAll(io.LimitReader(file, maxSmallFile+1))
	if len(data) > maxSmallFile {
		return nil, errNotSmall
	}
	return data, err
}
