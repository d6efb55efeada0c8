package memory

import (
	"os"
	"path/filepath"
)

// listFolder describes the wanted names in a folder. It asks about each file, because the folder's
// own record lags while a file is open.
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
