//go:build !linux

package files

import "os"

func openResolved(path string, flag int) (*os.File, error) { return os.OpenFile(path, flag, 0) }
