//go:build !linux

package folderwatch

// Watcher watches nothing on this system, so every scan looks at every folder.
type Watcher struct{}

// New returns nil.
func New(Changes) *Watcher { return nil }

// Close does nothing.
func (*Watcher) Close() {}

// Watch returns 0, the id of no watch.
func (*Watcher) Watch(string, int) int { return 0 }

// Changed reports that anything may have changed.
func (*Watcher) Changed() (ids map[int]bool, all bool) { return nil, true }
