package sandbox

import (
	"path/filepath"
	"slices"
	"strings"
)

// isGitControlFile reports whether path is a .git file, or lies in a .git folder and is not the list of ignored files.
func isGitControlFile(path string) bool {
	path = strings.ToLower(filepath.ToSlash(path))
	return slices.Contains(strings.Split(path, "/"), ".git") && !strings.HasSuffix(path, "/.git/info/exclude")
}
