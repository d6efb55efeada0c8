package toolkit

import (
	"os"
	"path/filepath"

	"chela/internal/core/tool"
)

// Absolute makes a path absolute. A relative path starts at the workspace, and "~" is the home folder.
func Absolute(place tool.Place, path string) string {
	switch {
	case place.Home != "" && (path == "~" || (len(path) > 1 && path[0] == '~' && os.IsPathSeparator(path[1]))):
		return filepath.Join(place.Home, path[1:])
	case filepath.IsAbs(path):
		return filepath.Clean(path)
	default:
		return filepath.Join(place.Workspace, path)
	}
}
