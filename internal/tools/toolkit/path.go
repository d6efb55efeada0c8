package toolkit

import (
	"errors"
	"os"
	"path/filepath"

	"chela/internal/tool"
)

// Absolute spells out a path that starts at the workspace or with "~".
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

// RealPath follows every link in a path whose end need not exist, including links that dangle.
func RealPath(path string) (string, error) { return realPath(path, 0) }

func realPath(path string, links int) (string, error) {
	const maxLinks = 40
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved, nil
	}
	if links > maxLinks {
		return "", errors.New("its symbolic links form a loop")
	}
	if filepath.Dir(path) == path {
		return path, nil
	}
	dir, err := realPath(filepath.Dir(path), links)
	if err != nil {
		return "", err
	}
	path = filepath.Join(dir, filepath.Base(path))
	if target, err := os.Readlink(path); err == nil {
		if !filepath.IsAbs(target) {
			target = filepath.Join(dir, target)
		}
		return realPath(filepath.Clean(target), links+1)
	}
	return path, nil
}
