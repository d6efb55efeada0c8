package config

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// Env is a set of environment variables.
type Env map[string]string

// Variables are environment variables that the config supplies.
type Variables struct {
	Vars map[string]string `json:"vars" doc:"Variables to add where the environment and .env have none. Commands get those that hold no secret."`

	inDotenv     map[string]bool // the names that the state folder's .env sets
	variableOnly map[string]bool // the secrets of .env and Vars that no other setting uses
}

// Paths are the locations of chela's files. All are absolute.
type Paths struct {
	Home   string // empty if the environment names none
	State  string
	Config string
}

// Cache is the folder for what chela can make again. Commands cannot write there, and backups leave it out.
func (p Paths) Cache() string { return filepath.Join(p.State, "cache") }

// EnvFrom reads NAME=value pairs, such as those of os.Environ. On Windows, where the case of a
// name means nothing, names become upper case.
func EnvFrom(pairs []string) Env {
	env := make(Env, len(pairs))
	for _, pair := range pairs {
		if name, value, ok := strings.Cut(pair, "="); ok && name != "" {
			env[variableName(name)] = value
		}
	}
	return env
}

// List returns the variables as sorted NAME=value pairs. It is never nil, which to os/exec would
// mean the process's own environment.
func (e Env) List() []string {
	pairs := make([]string, 0, len(e))
	for name, value := range e {
		pairs = append(pairs, name+"="+value)
	}
	slices.Sort(pairs)
	return pairs
}

// Get is os.Getenv for these variables.
func (e Env) Get(name string) string { return e[name] }

// fill sets a variable that is absent or empty.
func (e Env) fill(name, value string) {
	if e[name] == "" {
		e[name] = value
	}
}

var errNoHome = errors.New("there is no home folder for ~ to stand for; set HOME")

// FindPaths locates the state folder and the config file, without reading or creating them.
func FindPaths(env Env) (paths Paths, err error) {
	home := cmp.Or(env["HOME"], env["USERPROFILE"])
	if runtime.GOOS == "windows" {
		home = cmp.Or(env["USERPROFILE"], home)
	}
	if home != "" {
		if paths.Home, err = filepath.Abs(home); err != nil {
			return Paths{}, err
		}
	}
	if paths.State, err = paths.resolve(cmp.Or(env["CHELA_STATE_DIR"], "~/.chela"), ""); err != nil {
		return Paths{}, fmt.Errorf("cannot find the state folder: %w or CHELA_STATE_DIR", err)
	}
	file := cmp.Or(env["CHELA_CONFIG_PATH"], filepath.Join(paths.State, "chela.json"))
	if paths.Config, err = paths.resolve(file, ""); err != nil {
		return Paths{}, fmt.Errorf("CHELA_CONFIG_PATH: %w", err)
	}
	return paths, nil
}

// OpenClaw returns the folder in which OpenClaw usually keeps its state, or "" if there is none.
func (p Paths) OpenClaw() string {
	dir := filepath.Join(p.Home, ".openclaw")
	if info, err := os.Stat(dir); p.Home == "" || err != nil || !info.IsDir() {
		return ""
	}
	return dir
}

// ExpandHome puts home in place of a leading ~. With no home it leaves the path as it is.
func ExpandHome(path, home string) string {
	if home == "" || !startsAtHome(path) {
		return path
	}
	return filepath.Join(home, path[1:])
}

func startsAtHome(path string) bool {
	return path == "~" || len(path) > 1 && path[0] == '~' && os.IsPathSeparator(path[1])
}

// resolve expands a leading ~ and makes path absolute, starting from dir.
func (p Paths) resolve(path, dir string) (string, error) {
	if p.Home == "" && startsAtHome(path) {
		return "", errNoHome
	}
	if path = ExpandHome(path, p.Home); !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	return filepath.Abs(path)
}

// isVariable reports whether name is one that ${NAME} can refer to.
func isVariable(name string) bool {
	return name != "" && variableLength(name) == len(name)
}

// variableLength is the length of the variable name that s starts with.
func variableLength(s string) int {
	for i, c := range []byte(s) {
		if c != '_' && (c < 'A' || c > 'Z') && (c < '0' || c > '9' || i == 0) {
			return i
		}
	}
	return len(s)
}

// loadVariables adds env.vars to the environment, and then expands the variables in the rest of the tree. Each entry
// of env.vars can refer to the entries before it.
func (l *variableLoader) loadVariables(root *node) {
	section := root.find("env")
	var direct []*node
	for _, n := range section.items() {
		if n.kind.isScalar() && section.kind == kindObject && !strings.EqualFold(n.key, "vars") {
			direct = append(direct, n)
		}
	}
	moveInto("vars", direct...)
	for _, n := range section.find("vars").items() {
		l.expand(n)
		if n.key == "" || strings.Contains(n.key, "=") || strings.Contains(n.key+n.text, "\x00") {
			l.fail(n, "a variable cannot have = in its name, or a zero byte")
		} else if n.kind.isScalar() && len(n.unset) == 0 {
			l.cfg.Env.fill(n.key, n.text)
			for _, value := range append([]string{n.text}, n.literalDefaults()...) {
				l.variableSecrets = append(l.variableSecrets, secretsIn(n.key, value)...)
			}
		}
	}
	l.expand(root)
}
