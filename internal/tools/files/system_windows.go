package files

import (
	"errors"
	"io/fs"

	"golang.org/x/sys/windows"
)

// hardLinked is always false, because a FileInfo on Windows does not include the link count.
func hardLinked(fs.FileInfo) bool { return false }

func cannotRename(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, windows.ERROR_SHARING_VIOLATION)
}
