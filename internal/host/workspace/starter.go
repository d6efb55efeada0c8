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

// Starter returns the content that the named file has in a new workspace, and whether there is such a file.
func Starter(name string) ([]byte, bool) {
	text, err := starter.ReadFile("starter/" + name)
	return text, err == nil
}

// Prepare makes sure that dir is a folder. If it creates the folder and withStarter is set, it adds the starter
// files. It never changes an existing folder.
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

// create fills a temporary folder and renames it, so that neither another run nor a crash sees a
// partial workspace.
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
