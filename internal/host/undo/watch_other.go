//go:build !linux

package undo

// watcher watches nothing on this system, so every scan looks at every file.
type watcher struct{}

func newWatcher() *watcher { return nil }

func (*watcher) close() {}

func (*watcher) watch(scannedFolder, string, int) int { return 0 }

func (*watcher) changed() (ids map[int]bool, all bool) { return nil, true }
