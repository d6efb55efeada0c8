//go:build unix

package undo

import (
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// scannedFolder is a folder that is open for reading metadata. It uses plain system calls, because a scan makes one
// for every file of a tree.
type scannedFolder struct{ fd int }

func openScanned(path string) (scannedFolder, error) {
	for {
		fd, err := unix.Open(path, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		if err != unix.EINTR {
			return scannedFolder{fd}, err
		}
	}
}

func (f scannedFolder) close() { _ = unix.Close(f.fd) }

func (f scannedFolder) lstat(name string) (state, error) {
	var st unix.Stat_t
	for {
		if err := unix.Fstatat(f.fd, name, &st, unix.AT_SYMLINK_NOFOLLOW); err != unix.EINTR {
			return stateOf(&st), err
		}
	}
}

func (f scannedFolder) names() (names []string, err error) {
	buffer := make([]byte, 8<<10)
	for {
		n, err := unix.ReadDirent(f.fd, buffer)
		if err == unix.EINTR {
			continue
		}
		if err != nil || n <= 0 {
			return names, err
		}
		_, _, names = unix.ParseDirent(buffer[:n], -1, names)
	}
}

func lstat(path string) (state, error) { return scannedFolder{unix.AT_FDCWD}.lstat(path) }

func fstat(file *os.File) (state, error) {
	var st unix.Stat_t
	err := unix.Fstat(int(file.Fd()), &st)
	return stateOf(&st), err
}

func stateOf(st *unix.Stat_t) state {
	s := state{
		stamp: stamp{size: st.Size, modified: st.Mtim.Nano(), changed: st.Ctim.Nano(), inode: st.Ino},
		kind:  kindOther, mode: fs.FileMode(st.Mode & 0o777), uid: st.Uid, gid: st.Gid,
	}
	if st.Mode&unix.S_ISUID != 0 {
		s.mode |= fs.ModeSetuid
	}
	if st.Mode&unix.S_ISGID != 0 {
		s.mode |= fs.ModeSetgid
	}
	if st.Mode&unix.S_ISVTX != 0 {
		s.mode |= fs.ModeSticky
	}
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		s.kind, s.linked = kindFile, st.Nlink > 1
	case unix.S_IFDIR:
		s.kind = kindFolder
	case unix.S_IFLNK:
		s.kind, s.mode = kindLink, 0
	}
	return s
}

// moveBetween renames a file from one open folder to another.
func moveBetween(from *os.Root, oldName string, to *os.Root, newName string) error {
	source, err := from.Open(".")
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := to.Open(".")
	if err != nil {
		return err
	}
	defer target.Close()
	return unix.Renameat(int(source.Fd()), oldName, int(target.Fd()), newName)
}
