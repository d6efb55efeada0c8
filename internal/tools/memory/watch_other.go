//go:build !linux

package memory

// folderCache keeps nothing here: only Linux tells of a change before the writer goes on.
type folderCache struct{}

func (*folderCache) list(path string) ([]entry, error) { return listFolder(path, isShown) }

func (*folderCache) close() {}
