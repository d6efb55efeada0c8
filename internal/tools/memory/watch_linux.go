package memory

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	bigFolder  = 500 // entries; a smaller folder is listed in a millisecond or two
	maxWatched = 8
	// watchAge limits how long a change that raises no event, such as a write to a mapped file, can go unnoticed.
	watchAge      = 10 * time.Minute
	watchedEvents = unix.IN_MODIFY | unix.IN_CLOSE_WRITE | unix.IN_ATTRIB | unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_ONLYDIR
)

// folderCache lists large folders quickly, by calling stat only on the names that inotify has reported. The kernel
// queues an event before the write returns, so reading the queue at each search misses no change.
type folderCache struct {
	mu      sync.Mutex
	watches map[string]*watch // a watch is nil until its folder's second listing, so a single search sets up none
}

type watch struct {
	queue, id int
	began     time.Time
	entries   []entry
}

// list describes the names in a folder that are not hidden. The result must not be changed.
func (c *folderCache) list(path string) ([]entry, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	w, big := c.watches[path]
	if w != nil && w.refresh(path) {
		return w.entries, nil
	}
	w.close()
	delete(c.watches, path)
	if w = nil; big {
		w = newWatch(path) // start watching before listing, so that no change is missed
	}
	entries, err := listFolder(path, isVisible)
	if err != nil || len(entries) < bigFolder || len(c.watches) >= maxWatched {
		w.close()
		return entries, err
	}
	if c.watches == nil {
		c.watches = map[string]*watch{}
	}
	if c.watches[path] = w; w != nil {
		w.entries = entries
	}
	return entries, nil
}

func (c *folderCache) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, w := range c.watches {
		w.close()
	}
	c.watches = nil
}

// newWatch starts to watch a folder. It returns nil if that fails, or if the file system is not local, since another
// machine's writes raise no event.
func newWatch(path string) *watch {
	var system unix.Statfs_t
	local := []uint32{unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC}
	if unix.Statfs(path, &system) != nil || !slices.Contains(local, uint32(system.Type)) {
		return nil
	}
	queue, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return nil
	}
	w := &watch{queue: queue, began: time.Now()}
	if w.id, err = unix.InotifyAddWatch(queue, path, watchedEvents); err != nil {
		w.close()
		return nil
	}
	return w
}

func (w *watch) close() {
	if w != nil {
		_ = unix.Close(w.queue)
	}
}

// refresh brings the entries up to date, or reports that it cannot.
func (w *watch) refresh(path string) bool {
	// Watching again gives the same id only if the path still leads to the same folder.
	if id, err := unix.InotifyAddWatch(w.queue, path, watchedEvents); err != nil || id != w.id || time.Since(w.began) > watchAge {
		return false
	}
	touched, ok := w.readEvents()
	dir, err := os.Open(path)
	if err != nil {
		return false
	}
	defer dir.Close()
	entries := make([]entry, 0, len(w.entries)+len(touched))
	for _, e := range w.entries {
		if e.linked || e.err != nil {
			touched[e.name] = true
		} else if !touched[e.name] {
			entries = append(entries, e)
		}
	}
	for name := range touched {
		e := entry{name: name}
		if e.stat(int(dir.Fd())); isVisible(name) && !errors.Is(e.err, fs.ErrNotExist) {
			entries = append(entries, e)
		}
	}
	w.entries = entries
	return ok
}

// readEvents empties the event queue and returns the changed names. ok is false after an event without a name, such
// as an overflow, because changes may then have been missed.
func (w *watch) readEvents() (names map[string]bool, ok bool) {
	names = map[string]bool{}
	buffer := make([]byte, 16<<10)
	for {
		size, err := unix.Read(w.queue, buffer)
		if err != nil {
			return names, errors.Is(err, unix.EAGAIN)
		}
		for events := buffer[:size]; len(events) > 0; {
			end := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(events[12:])
			name := unix.ByteSliceToString(events[unix.SizeofInotifyEvent:end])
			if name == "" {
				return names, false
			}
			names[name], events = true, events[end:]
		}
	}
}
