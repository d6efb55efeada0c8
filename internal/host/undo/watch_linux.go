package undo

import (
	"encoding/binary"
	"os"
	"strconv"
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// watcher tells which folders of a tree have changed, so that a scan can pass over the others. The kernel queues an
// event before the system call that causes it returns, so none is late. The nil watcher watches nothing.
type watcher struct {
	fd   int
	left atomic.Int64 // how many more folders may be watched
}

// newWatcher returns a watcher, or nil if the system gives none.
func newWatcher() *watcher {
	text, _ := os.ReadFile("/proc/sys/fs/inotify/max_user_watches")
	limit, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil {
		return nil
	}
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return nil
	}
	w := &watcher{fd: fd}
	w.left.Store(int64(limit / 4)) // the user's editors share the limit
	return w
}

func (w *watcher) close() {
	if w != nil {
		_ = unix.Close(w.fd)
	}
}

// watch starts to watch a folder whose watch had the id previous, and returns its id. It returns 0 for a folder that
// cannot be watched, such as one that another machine may change.
func (w *watcher) watch(dir scannedFolder, path string, previous int) int {
	const events = unix.IN_MODIFY | unix.IN_ATTRIB | unix.IN_CLOSE_WRITE | unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE |
		unix.IN_DELETE_SELF | unix.IN_MOVE_SELF | unix.IN_ONLYDIR | unix.IN_DONT_FOLLOW
	var fs unix.Statfs_t
	if w == nil || previous == 0 && w.left.Load() <= 0 || unix.Fstatfs(dir.fd, &fs) != nil {
		return 0
	}
	const zfsMagic = 0x2fc12fc1
	switch uint32(fs.Type) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC, zfsMagic:
	default:
		return 0
	}
	id, err := unix.InotifyAddWatch(w.fd, path, events)
	if err != nil {
		return 0
	}
	if id != previous {
		w.left.Add(-1)
	}
	return id
}

// changed returns the ids of the folders that have changed since the last call. It reports all if events were lost,
// or if a folder was moved, which changes the paths of the folders below it without an event for them.
func (w *watcher) changed() (ids map[int]bool, all bool) {
	if w == nil {
		return nil, true
	}
	ids = map[int]bool{}
	buffer := make([]byte, 64<<10)
	for range 100 { // a program that never stops writing must not hold the scan up
		n, err := unix.Read(w.fd, buffer)
		if err != nil {
			return ids, all || err != unix.EAGAIN
		}
		for rest := buffer[:n]; len(rest) >= unix.SizeofInotifyEvent; {
			mask := binary.NativeEndian.Uint32(rest[4:])
			ids[int(int32(binary.NativeEndian.Uint32(rest)))] = true
			all = all || mask&(unix.IN_Q_OVERFLOW|unix.IN_UNMOUNT|unix.IN_MOVE_SELF) != 0 || mask&unix.IN_ISDIR != 0 && mask&unix.IN_MOVE != 0
			if mask&unix.IN_IGNORED != 0 {
				w.left.Add(1)
			}
			rest = rest[unix.SizeofInotifyEvent+binary.NativeEndian.Uint32(rest[12:]):]
		}
	}
	return ids, true
}
