package undo

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

var errNotFolder = errors.New("a folder above it is now a link or a file")

// openFolder opens the folder at a real path without following any link, so that a link which a command has put in
// a folder's place leads nowhere.
func openFolder(path string) (*os.Root, error) {
	if filepath.Dir(path) == path {
		return os.OpenRoot(path)
	}
	parent, err := openFolder(filepath.Dir(path))
	if errors.Is(err, fs.ErrPermission) { // a folder such as /home may be passed through but not opened
		if resolved, _ := filepath.EvalSymlinks(path); resolved == path {
			return os.OpenRoot(path)
		}
	}
	if err != nil {
		return nil, err
	}
	defer parent.Close()
	name := filepath.Base(path)
	info, err := parent.Lstat(name)
	if err != nil {
		return nil, err
	} else if !info.IsDir() {
		return nil, errNotFolder
	}
	root, err := parent.OpenRoot(name)
	if err != nil {
		return nil, err
	}
	if opened, err := root.Stat("."); err != nil || !os.SameFile(info, opened) {
		return nil, errors.Join(errNotFolder, root.Close())
	}
	return root, nil
}

// folderCache keeps the last folder open, since files are handled folder by folder.
type folderCache struct {
	path string
	root *os.Root
}

// parentOf returns the open folder that holds path, and the name that path has in it.
func (c *folderCache) parentOf(path string) (root *os.Root, name string, err error) {
	if dir := filepath.Dir(path); c.root == nil || c.path != dir {
		c.close()
		c.path = dir
		c.root, err = openFolder(dir)
	}
	return c.root, filepath.Base(path), err
}

func (c *folderCache) close() {
	if c.root != nil {
		_ = c.root.Close()
		c.root = nil
	}
}

// stat returns the state of a real path without its hash. It fails if the folder that holds it cannot be opened.
func (c *folderCache) stat(path string) (state, error) {
	if _, _, err := c.parentOf(path); err != nil {
		return state{}, err
	}
	s, err := lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return state{}, nil
	} else if err != nil {
		return state{}, err
	}
	return s, nil
}

// isVersionControl reports whether name is that of a folder which belongs to git or to a program like it.
func isVersionControl(name string) bool {
	return len(name) <= 4 && slices.Contains([]string{".git", ".hg", ".jj", ".svn"}, strings.ToLower(name))
}

func inVersionControl(path string) bool {
	return slices.ContainsFunc(strings.Split(path, string(filepath.Separator)), isVersionControl)
}

// child is filepath.Join without the cleaning, which these paths do not need.
func child(dir, name string) string {
	return strings.TrimSuffix(dir, string(filepath.Separator)) + string(filepath.Separator) + name
}
