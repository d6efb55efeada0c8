package files

import (
	"errors"
	"io/fs"
	"strings"

	"golang.org/x/sys/windows"

	"chela/internal/tools/toolkit"
)

// tryLock creates a named object, which exists for as long as its maker holds it.
// Where none can be made, the change goes ahead.
func tryLock(path string) (unlock func(), busy bool) {
	name, err := windows.UTF16PtrFromString(`Local\chela-` + toolkit.Fingerprint(strings.ToLower(path)))
	if err != nil {
		return func() {}, false
	}
	handle, err := windows.CreateMutex(nil, false, name)
	unlock = func() { _ = windows.CloseHandle(handle) }
	if errors.Is(err, windows.ERROR_ALREADY_EXISTS) {
		unlock()
		return nil, true
	}
	return unlock, false
}

// hardLinked is false because a FileInfo on Windows does not carry the count of names.
func hardLinked(fs.FileInfo) bool { return false }

func cannotRename(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, windows.ERROR_SHARING_VIOLATION)
}
