// Package workspace reads the files through which a user instructs their agent, and gives a new
// workspace its first ones.
package workspace

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"chela/internal/base/texts"
)

// The files that other packages know by name.
const (
	Heartbeat = "HEARTBEAT.md"
	Memory    = "MEMORY.md"
)

// maxFileBytes is far past any prompt budget. The rest of a larger file is never read.
const maxFileBytes = 4 << 20

// File is one instruction file.
type File struct {
	Name   string `json:"name"` // as it is spelled on disk
	Text   string `json:"text"`
	Unread int64  `json:"unread,omitempty"` // bytes past maxFileBytes
}

// Folder is a workspace as one run may see it.
type Folder struct {
	Dir string
	// Private is set for the owner in a direct chat. Nobody else's prompt gets the files about them.
	Private bool
	// Readable, if set, vets a file before it is read. A link in a workspace can lead anywhere.
	Readable func(path string) error
}

// Instructions returns the files for the prompt that have something in them, in its order. A file
// that cannot be read is a problem, and the others are still returned.
func (f Folder) Instructions() (files []File, problems []error) {
	names := []string{"AGENTS.md", "SOUL.md", "IDENTITY.md"}
	if f.Private {
		names = []string{"AGENTS.md", "SOUL.md", "TOOLS.md", "IDENTITY.md", "USER.md", Heartbeat, "BOOTSTRAP.md"}
	}
	for _, name := range names {
		file, err := f.Read(name)
		if name == "AGENTS.md" && file.Text == "" && err == nil {
			file, err = f.Read("CLAUDE.md")
		}
		switch {
		case err != nil:
			problems = append(problems, err)
		case name == Heartbeat && !HasTasks(file.Text):
		case file.Text != "":
			files = append(files, file)
		}
	}
	return files, problems
}

// Read returns a file by its name in any of the spellings that people use, or the zero File. Listing
// the folder instead would cost as much as it has files.
func (f Folder) Read(name string) (File, error) {
	for _, spelling := range spellings(name) {
		if file, err := f.read(spelling); !errors.Is(err, fs.ErrNotExist) {
			return file, err
		}
	}
	return File{}, nil
}

func spellings(name string) []string {
	lower := strings.ToLower(name)
	return []string{name, lower, name[:1] + lower[1:], strings.ToUpper(name)}
}

// PrivatePaths lists where workspaces keep what is known about their owner, whether it exists or not.
func PrivatePaths(dirs ...string) (paths []string) {
	for _, dir := range slices.Compact(dirs) {
		paths = append(paths, filepath.Join(dir, "memory"))
		for _, name := range []string{Memory, "USER.md", "TOOLS.md"} {
			for _, spelling := range spellings(name) {
				paths = append(paths, filepath.Join(dir, spelling))
			}
		}
	}
	return paths
}

func (f Folder) read(name string) (File, error) {
	path := filepath.Join(f.Dir, name)
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return File{}, err
	case !info.Mode().IsRegular():
		return File{}, fmt.Errorf("%s is not an ordinary file", path)
	case f.Readable != nil:
		if err := f.Readable(path); err != nil {
			return File{}, err
		}
	}
	file, err := os.Open(path)
	if err != nil {
		return File{}, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes))
	if err != nil {
		return File{}, err
	}
	unread := max(info.Size()-maxFileBytes, 0)
	text, err := texts.Decode(data)
	for cut := 1; err != nil && unread > 0 && cut < min(utf8.UTFMax, len(data)); cut++ { // the limit may have split a character
		text, err = texts.Decode(data[:len(data)-cut])
	}
	if err != nil {
		return File{}, fmt.Errorf("%s: %w", path, err)
	}
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\x00", "", "\x1a", "", "\uFEFF", "").Replace(text)
	return File{Name: name, Text: strings.TrimSpace(text), Unread: unread}, nil
}

// HasTasks reports whether a checklist holds more than headings, comments and empty items.
func HasTasks(checklist string) bool {
	for checklist != "" {
		var outside string
		outside, checklist, _ = strings.Cut(checklist, "<!--")
		_, checklist, _ = strings.Cut(checklist, "-->")
		for line := range strings.Lines(outside) {
			line = strings.TrimSpace(line)
			bare := strings.Trim(strings.NewReplacer("[x]", "", "[X]", "").Replace(line), "-*+_=[] \t")
			if bare != "" && !strings.HasPrefix(line, "#") && !strings.HasPrefix(line, "```") {
				return true
			}
		}
	}
	return false
}
