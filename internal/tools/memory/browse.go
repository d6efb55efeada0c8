package memory

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"chela/internal/base/fspath"
	"chela/internal/base/texts"
)

const (
	maxListed    = 5000
	maxShownText = 512 << 10
)

// Note is a memory file.
type Note struct {
	Path     string    `json:"path"` // from the workspace, with slashes
	Bytes    int64     `json:"bytes"`
	Modified time.Time `json:"modified"`
}

// Notes lists a workspace's memory files, with MEMORY.md first and the rest newest first. The list has a maximum
// length, and total counts all files.
func Notes(workspace string) (notes []Note, total int) {
	notes = []Note{}
	// A file that cannot be read is left out. A search reports it.
	_ = fs.WalkDir(os.DirFS(workspace), ".", func(name string, e fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return nil //nolint:nilerr // see above
		}
		top, _, _ := strings.Cut(name, "/")
		wanted := isVisible(e.Name()) && (strings.EqualFold(top, "memory") || strings.EqualFold(name, "MEMORY.md"))
		if !wanted && e.IsDir() {
			return fs.SkipDir
		}
		if info, err := e.Info(); err == nil && wanted && e.Type().IsRegular() && isMarkdown(name) {
			notes = append(notes, Note{name, info.Size(), info.ModTime()})
		}
		return nil
	})
	depth := func(n Note) int { return min(strings.Count(n.Path, "/"), 1) }
	slices.SortFunc(notes, func(a, b Note) int {
		return cmp.Or(depth(a)-depth(b), b.Modified.Compare(a.Modified), strings.Compare(b.Path, a.Path))
	})
	return notes[:min(len(notes), maxListed)], len(notes)
}

// Read returns a memory file for display, with secrets masked. cut reports that the text was truncated.
func (s *Service) Read(workspace, path string) (text string, cut bool, err error) {
	name, err := noteName(workspace, path)
	if err != nil {
		return "", false, err
	}
	if text, err = s.readWorkspaceNote(workspace, name); err != nil {
		return "", false, fmt.Errorf("cannot read %s: %w", name, fspath.Cause(err))
	}
	return texts.Head(text, maxShownText), len(text) > maxShownText, nil
}
