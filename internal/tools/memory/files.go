package memory

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"chela/internal/base/texts"
)

// maxNoteBytes bounds one memory file.
const maxNoteBytes = 16 << 20

var (
	errLink     = errors.New("it is a symbolic link, and those are not followed; put the file or folder itself there")
	errNotFile  = errors.New("it is not a plain file")
	errTooLarge = errors.New("it is larger than 16 MiB; split it")
)

func isMarkdown(name string) bool { return strings.EqualFold(path.Ext(name), ".md") }

func isHidden(name string) bool { return strings.HasPrefix(name, ".") }

func isVisible(name string) bool { return !isHidden(name) }

// noteName returns the path of a memory file relative to the workspace, with slashes and in the letter case that it
// has on disk. It refuses any other file, and any path that goes through a link.
func noteName(workspace, typed string) (string, error) {
	name := filepath.ToSlash(strings.TrimSpace(typed))
	name = strings.TrimPrefix(name, filepath.ToSlash(filepath.Clean(workspace))+"/")
	parts := slices.DeleteFunc(strings.Split(name, "/"), func(part string) bool { return part == "." || part == "" })
	if !filepath.IsLocal(name) || !isMarkdown(name) || slices.ContainsFunc(parts, isHidden) ||
		!strings.EqualFold(parts[0], "MEMORY.md") && !strings.EqualFold(parts[0], "memory") ||
		len(parts) > 1 && isMarkdown(parts[0]) {
		return "", fmt.Errorf("%s is not a memory file; those are MEMORY.md and the .md files under memory/", texts.Line(typed, 200))
	}
	dir := workspace
	for i, part := range parts {
		info, err := os.Lstat(filepath.Join(dir, part))
		if errors.Is(err, fs.ErrNotExist) {
			entries, _ := os.ReadDir(dir) // a missing folder has no other spelling either
			if at := slices.IndexFunc(entries, func(e fs.DirEntry) bool { return strings.EqualFold(e.Name(), part) }); at >= 0 {
				parts[i] = entries[at].Name()
				info, err = entries[at].Info()
			}
		}
		if err == nil && info.Mode()&fs.ModeSymlink != 0 {
			return "", fmt.Errorf("cannot use %s: %w", path.Join(parts[:i+1]...), errLink)
		}
		dir = filepath.Join(dir, parts[i])
	}
	return path.Join(parts...), nil
}

// openNote opens a regular file that is within the size limit. It refuses a pipe or anything else that could block.
func openNote(root *os.Root, name string, flag int) (*os.File, error) {
	file, err := root.OpenFile(name, flag|syscall.O_NONBLOCK, 0o666)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	switch {
	case err != nil:
	case !info.Mode().IsRegular():
		err = errNotFile
	case info.Size() > maxNoteBytes:
		err = errTooLarge
	default:
		return file, nil
	}
	_ = file.Close()
	return nil, err
}

// readWorkspaceNote is readNote for a workspace that is not open yet.
func (s *Service) readWorkspaceNote(workspace, name string) (string, error) {
	root, err := os.OpenRoot(workspace)
	if err != nil {
		return "", err
	}
	defer root.Close()
	return s.readNote(root, name)
}

// readNote returns a memory file's text, with LF line ends and without secrets.
func (s *Service) readNote(root *os.Root, name string) (string, error) {
	file, err := openNote(root, name, os.O_RDONLY)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxNoteBytes))
	if err != nil {
		return "", err
	}
	text, err := texts.Decode(data)
	if err != nil {
		return "", err
	}
	return s.secrets.Mask(toLF(text)), nil
}

func toLF(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
}
