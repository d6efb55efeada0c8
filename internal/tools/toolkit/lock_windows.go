package toolkit

import (
	"errors"
	"strings"

	"golang.org/x/sys/windows"
)

// tryLock creates a named mutex, which exists for as long as its creator keeps it open. If none can be created, the
// change goes ahead without a lock.
func tryLock(path string) (unlock func(), busy bool) {
	name, err := windows.UTF16PtrFromString(`Local\chela-` + Fingerprint(strings.ToLower(path)))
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

// lockName is the same for files that share a lock.
func lockName(path string) string { return strings.ToLower(path) }
