//go:build unix

package memory

import (
	"errors"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sys/unix"
)

// listFolder returns the entries of a folder whose names are wanted. This is most of the cost of a search, so it
// calls stat relative to the open folder and on several cores.
func listFolder(path string, wanted func(name string) bool) ([]entry, error) {
	dir, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(-1)
	if err != nil {
		return nil, err
	}
	entries := make([]entry, 0, len(names))
	for _, name := range names {
		if wanted(name) {
			entries = append(entries, entry{name: name})
		}
	}
	var group sync.WaitGroup
	fd := int(dir.Fd())
	for share := range slices.Chunk(entries, max(500, len(entries)/runtime.GOMAXPROCS(0)+1)) {
		group.Go(func() {
			for i := range share {
				share[i].stat(fd)
			}
		})
	}
	group.Wait()
	return entries, nil
}

func (e *entry) stat(dir int) {
	var st unix.Stat_t
	for e.err = unix.EINTR; errors.Is(e.err, unix.EINTR); {
		e.err = unix.Fstatat(dir, e.name, &st, unix.AT_SYMLINK_NOFOLLOW)
	}
	e.stamp = stamp{st.Size, st.Mtim.Nano(), st.Ctim.Nano(), int64(st.Ino)}
	e.kind, e.linked = 0, st.Nlink > 1
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFREG:
	case unix.S_IFDIR:
		e.kind = fs.ModeDir
	case unix.S_IFLNK:
		e.kind = fs.ModeSymlink
	default:
		e.kind = fs.ModeIrregular
	}
}
