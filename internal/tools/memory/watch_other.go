//go:build !linux

package memory

// folderCache caches nothing on this system. Only Linux reports a change before the write returns.
type folderCache struct{}

func (*folderCache) list(path string) ([]entry, error) { return listFolder(path, isVisible) }

func (*folderCache) close() {}
