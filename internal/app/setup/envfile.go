package setup

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"chela/internal/base/atomicfile"
	"chela/internal/base/texts"
	"chela/internal/config"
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
	read, err := config.ReadDotenv(f.before)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.path, err)
	}
	f.values = read.Vars
	return f, nil
}

func (f *envFile) write() error {
	if len(f.changes) == 0 {
		return nil
	}
	text, err := texts.Decode(f.before)
	if err != nil {
		return fmt.Errorf("%s: %w", f.path, err)
	}
	for _, name := range slices.Sorted(maps.Keys(f.changes)) {
		text = config.WithVariable(text, name, f.changes[name])
	}
	now, err := config.ReadDotenv([]byte(text))
	if err != nil {
		return fmt.Errorf("%s: %w", f.path, err)
	}
	for name, value := range f.changes {
		if now.Vars[name] != value {
			return fmt.Errorf("%s has a quote that is never closed, so nothing can be added to it; close that quote", f.path)
		}
	}
	return atomicfile.WritePrivate(f.path, texts.EncodeLike(f.before, text))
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

// SaveVariables sets variables in the state folder's .env, and keeps the rest of that file.
func SaveVariables(state string, vars config.Env) error {
	file, err := readEnvFile(state)
	if err != nil {
		return err
	}
	file.changes = vars
	return file.write()
}
