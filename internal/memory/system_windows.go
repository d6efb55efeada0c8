package memory

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/windows"

	"chela/internal/tools/toolkit"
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

// tryLock takes the lock that the file tools take to change path: an object named after it.
func tryLock(path string) (unlock func(), busy bool) {
	name, _ := windows.UTF16PtrFromString(`Local\chela-` + toolkit.Fingerprint(strings.ToLower(path))) // a digest has no NUL
	handle, err := windows.CreateMutex(nil, false, name)
	return func() { _ = windows.CloseHandle(handle) }, errors.Is(err, windows.ERROR_ALREADY_EXISTS)
}
