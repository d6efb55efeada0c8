package folderwatch

import (
	"encoding/binary"
	"os"
	"strconv"
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// watches counts the folders that this process watches.
var watches atomic.Int64

// Watcher watches folders. The kernel queues an event before the system call that causes it returns, so none is late.
// The nil Watcher watches nothing.
type Watcher struct {
	fd     int
	mounts int // the table of mounts, which signals when it changes
	events uint32
	limit  int64 // on watches
	own    atomic.Int64
}

// New returns a Watcher, or nil if the system gives none.
func New(changes Changes) *Watcher {
	text, _ := os.ReadFile("/proc/sys/fs/inotify/max_user_watches")
	limit, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
	if err != nil {
		return nil
	}
	w := &Watcher{limit: limit / 2} // the user's editors share the limit
	w.events = unix.IN_ATTRIB | unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_DELETE_SELF | unix.IN_MOVE_SELF | unix.IN_ONLYDIR | unix.IN_DONT_FOLLOW
	if changes == Contents {
		w.events |= unix.IN_MODIFY | unix.IN_CLOSE_WRITE
	}
	if w.mounts, err = unix.Open("/proc/self/mounts", unix.O_RDONLY|unix.O_CLOEXEC, 0); err != nil {
		return nil
	}
	if w.fd, err = unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK); err != nil {
		_ = unix.Close(w.mounts)
		return nil
	}
	return w
}

// Close ends every watch.
func (w *Watcher) Close() {
	if w != nil {
		_, _ = unix.Close(w.fd), unix.Close(w.mounts)
		w.count(-w.own.Load())
	}
}

func (w *Watcher) count(n int64) {
	w.own.Add(n)
	watches.Add(n)
}

// Watch starts to watch a folder whose watch had the id previous, and returns its id. It returns 0 for a folder that
// cannot be watched, such as one that another machine may change.
func (w *Watcher) Watch(path string, previous int) int {
	var fs unix.Statfs_t
	if w == nil || previous == 0 && watches.Load() >= w.limit || unix.Statfs(path, &fs) != nil {
		return 0
	}
	const zfsMagic = 0x2fc12fc1
	switch uint32(fs.Type) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC, zfsMagic:
	default:
		return 0
	}
	id, err := unix.InotifyAddWatch(w.fd, path, w.events)
	if err != nil {
		return 0
	}
	if id != previous {
		w.count(1)
	}
	return id
}

// Changed returns the ids of the folders that have changed since the last call. It reports all if events were lost,
// or if a folder was moved or something was mounted, which changes what paths mean without an event for each.
func (w *Watcher) Changed() (ids map[int]bool, all bool) {
	if w == nil {
		return nil, true
	}
	mounted, err := unix.Poll([]unix.PollFd{{Fd: int32(w.mounts), Events: unix.POLLPRI}}, 0)
	ids, all = map[int]bool{}, mounted != 0 || err != nil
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
				w.count(-1)
			}
			rest = rest[unix.SizeofInotifyEvent+binary.NativeEndian.Uint32(rest[12:]):]
		}
	}
	return ids, true
}
