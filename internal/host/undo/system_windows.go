package undo

import (
	"io/fs"
	"os"
	"path/filepath"
)

// scannedFolder is a folder whose metadata is being read.
type scannedFolder struct{ path string }

func openScanned(path string) (scannedFolder, error) { return scannedFolder{path}, nil }

func (scannedFolder) close() {}

func (f scannedFolder) lstat(name string) (state, error) { return lstat(filepath.Join(f.path, name)) }

func (f scannedFolder) names() ([]string, error) {
	dir, err := os.Open(f.path)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return dir.Readdirnames(-1)
}

func lstat(path string) (state, error) { return stateOf(os.Lstat(path)) }

func fstat(file *os.File) (state, error) { return stateOf(file.Stat()) }

func stateOf(info fs.FileInfo, err error) (state, error) {
	if err != nil {
		return state{}, err
	}
	at := info.ModTime().UnixNano()
	s := state{stamp: stamp{size: info.Size(), modified: at, changed: at}, kind: kindOther, mode: info.Mode().Perm()}
	switch info.Mode().Type() {
	case 0:
		s.kind = kindFile
	case fs.ModeDir:
		s.kind = kindFolder
	case fs.ModeSymlink:
		s.kind, s.mode = kindLink, 0
	}
	return s, nil
}

// moveBetween renames a file from one open folder to another. Windows does not let an open folder be replaced.
func moveBetween(from *os.Root, oldName string, to *os.Root, newName string) error {
	return os.Rename(filepath.Join(from.Name(), oldName), filepath.Join(to.Name(), newName))
}
