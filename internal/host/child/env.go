package child

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"chela/internal/base/fspath"
	"chela/internal/config"
)

// BasicEnv builds a helper's environment from its own variables and the few host variables that programs need to
// run and download. Removing only the known secrets would leak every token that chela does not recognise.
func BasicEnv(host []string, own config.Env) []string {
	env := slices.DeleteFunc(slices.Clone(host), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return !config.IsBasicVariable(name)
	})
	return append(env, own.List()...)
}

// Getenv returns a variable from a list of NAME=value pairs. If the name appears twice, the later value wins.
func Getenv(env []string, name string) string {
	for _, pair := range slices.Backward(env) {
		if key, value, _ := strings.Cut(pair, "="); key == name || (runtime.GOOS == "windows" && strings.EqualFold(key, name)) {
			return value
		}
	}
	return ""
}

// SearchPath returns the folders in env's PATH.
func SearchPath(env []string) []string {
	path := Getenv(env, "PATH")
	if path == "" && runtime.GOOS != "windows" {
		path = "/usr/local/bin:/usr/bin:/bin"
	}
	return filepath.SplitList(path)
}

// Find returns the absolute path of the program.
func (s Spec) Find() (string, error) {
	if filepath.Base(s.Command) != s.Command {
		path := config.ExpandHome(s.Command, s.Home)
		if !filepath.IsAbs(path) {
			path, _ = filepath.Abs(filepath.Join(s.Dir, path)) // on failure the path is empty, and LookPath reports that
		}
		found, err := exec.LookPath(path)
		if err != nil {
			return "", fmt.Errorf("%s cannot be run: %w", s.Command, errors.Unwrap(err))
		}
		return found, nil
	}
	if path := fspath.FindProgram(SearchPath(s.Env), s.Command); path != "" {
		return path, nil
	}
	if strings.Contains(s.Command, " ") {
		return "", fmt.Errorf("there is no program named %q; name only the program, and put the rest in args", s.Command)
	}
	return "", fmt.Errorf("%s is not on the PATH; install it, or give its full path", s.Command)
}
