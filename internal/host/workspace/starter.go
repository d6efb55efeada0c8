package workspace

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

//go:embed starter/*.md
var starter embed.FS

// Prepare makes sure that dir is a folder. One that it has to make gets the starter files, if
// they are wanted; a folder that exists is never touched.
func Prepare(dir string, withStarter bool) error {
	info, err := os.Stat(dir)
	if errors.Is(err, fs.ErrNotExist) {
		createErr := create(dir, withStarter)
		if info, err = os.Stat(dir); err != nil && createErr != nil { // if it exists, another run may have made it
			err = createErr
		}
	}
	if err == nil && !info.IsDir() {
		err = errors.New("it is not a folder")
	}
	if err != nil {
		return fmt.Errorf("cannot use %s as the workspace: %w", dir, err)
	}
	return nil
}

// create fills the folder under another name, so that no run and no crash sees half of it.
func create(dir string, withStarter bool) error {
	if !withStarter {
		return os.MkdirAll(dir, 0o700)
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return err
	}
	staging, err := os.MkdirTemp(filepath.Dir(dir), ".workspace-")
	if err != nil {
		return err
	}
	files, _ := starter.ReadDir("starter") // embedded
	for _, file := range files {
		text, _ := starter.ReadFile("starter/" + file.Name())
		err = errors.Join(err, os.WriteFile(filepath.Join(staging, file.Name()), text, 0o600))
	}
	if err == nil {
		err = os.Rename(staging, dir)
	}
	return errors.Join(err, os.RemoveAll(staging))
}
