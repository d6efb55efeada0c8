package setup

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"chela/internal/atomicfile"
	"chela/internal/config"
	"chela/internal/texts"
)

// envFile is the state folder's .env, and the variables that are to be set in it.
type envFile struct {
	path            string
	before          []byte // nil if there is no file
	values, changes config.Env
}

func readEnvFile(state string) (*envFile, error) {
	f := &envFile{path: filepath.Join(state, ".env"), changes: config.Env{}}
	var err error
	if f.before, err = os.ReadFile(f.path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	f.values, _, _ = config.ParseDotenv(f.before)
	return f, nil
}

func (f *envFile) write() error {
	if len(f.changes) == 0 {
		return nil
	}
	text := texts.Decode(f.before)
	for _, name := range slices.Sorted(maps.Keys(f.changes)) {
		text = withVariable(text, name, f.changes[name])
	}
	now, _, _ := config.ParseDotenv([]byte(text))
	for name, value := range f.changes {
		if now[name] != value {
			return fmt.Errorf("%s has a quote that is never closed, so nothing can be added to it; close that quote", f.path)
		}
	}
	err := os.MkdirAll(filepath.Dir(f.path), 0o700)
	if err == nil && f.before != nil {
		err = os.Chmod(f.path, 0o600) // before it holds the secret
	}
	if err == nil {
		err = atomicfile.Write(f.path, []byte(text), 0o600)
	}
	if err != nil {
		return fmt.Errorf("cannot save %s: %w", f.path, err)
	}
	return nil
}

func (f *envFile) undo() error {
	switch {
	case len(f.changes) == 0:
		return nil
	case f.before == nil:
		return os.Remove(f.path)
	}
	return atomicfile.Write(f.path, f.before, 0o600)
}

// withVariable sets a variable in the text of a .env file: on its own line if it has one, and
// otherwise at the end, where it wins.
func withVariable(text, name, value string) string {
	parse := func(text string) config.Env {
		vars, _, _ := config.ParseDotenv([]byte(text))
		return vars
	}
	want := parse(text)
	if want[name] == value {
		return text
	}
	want[name] = value
	if strings.ContainsAny(value, " \t\n\"'`#$\\") {
		value = `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "\n", `\n`).Replace(value) + `"`
	}
	end := "\n"
	if strings.Contains(text, "\r\n") {
		end = "\r\n"
	}
	assignment := name + "=" + value + end
	lines := slices.Collect(strings.Lines(text))
	for i, line := range lines {
		if _, sets := parse(line)[name]; sets {
			lines[i] = assignment
			if strings.HasPrefix(line, "export ") {
				lines[i] = "export " + assignment
			}
		}
	}
	// A line that looks like an assignment may be part of another variable's value.
	if replaced := strings.Join(lines, ""); maps.Equal(parse(replaced), want) {
		return replaced
	}
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += end
	}
	return text + assignment
}
