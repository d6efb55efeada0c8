// Package workspace reads the files through which a user instructs their agent.
package workspace

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"chela/internal/texts"
)

// maxFileBytes is far past any prompt budget. The rest of a larger file is never read.
const maxFileBytes = 4 << 20

// File is one instruction file.
type File struct {
	Name string // as it is spelled on disk
	Text string
}

// Prepare makes sure that dir is a folder, and makes it if it is missing.
func Prepare(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return fmt.Errorf("cannot use %s as the workspace: %w", dir, err)
	}
	return nil
}

// Read returns the instruction files in dir that have something in them, in the order of the
// prompt. A file that cannot be read is a problem, and the others are still returned.
func Read(dir string) (files []File, problems []error) {
	for _, names := range [][]string{{"AGENTS.md", "CLAUDE.md"}, {"SOUL.md"}, {"TOOLS.md"}, {"IDENTITY.md"}, {"USER.md"}} {
		file, err := readFirst(dir, names)
		if err != nil {
			problems = append(problems, err)
		} else if file.Text != "" {
			files = append(files, file)
		}
	}
	return files, problems
}

// readFirst tries each name in the spellings that people use. Listing the folder instead would
// cost as much as it has files.
func readFirst(dir string, names []string) (File, error) {
	for _, name := range names {
		lower := strings.ToLower(name)
		for _, spelling := range []string{name, lower, name[:1] + lower[1:], strings.ToUpper(name)} {
			text, err := readText(filepath.Join(dir, spelling))
			if !errors.Is(err, fs.ErrNotExist) {
				return File{Name: spelling, Text: text}, err
			}
		}
	}
	return File{}, nil
}

func readText(path string) (string, error) {
	if info, err := os.Stat(path); err != nil {
		return "", err
	} else if !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not an ordinary file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes))
	return strings.TrimSpace(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(texts.Decode(data))), err
}
