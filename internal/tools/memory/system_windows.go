package memory

import (
	"os"
	"path/filepath"
)

// listFolder returns the entries of a folder whose names are wanted. It calls stat on each file, because the
// folder's own record is out of date while a file is open.
func listFolder(path string, wanted func(name string) bool) ([]entry, error) {
	all, err := os.ReadDir(path)
	var entries []entry
	for _, found := range all {
		if !wanted(found.Name()) {
			continue
		}
		info, err := os.Lstat(filepath.Join(path, found.Name()))
		e := entry{name: found.Name(), err: err}
		if err == nil {
			modified := info.ModTime().UnixNano()
			e.kind, e.stamp = info.Mode().Type(), stamp{size: info.Size(), modified: modified, changed: modified}
		}
		entries = append(entries, e)
	}
	return entries, err
}
