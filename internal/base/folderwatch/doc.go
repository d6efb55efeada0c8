// Package folderwatch tells which folders of a tree have changed, so that a scan can pass over the others. It uses
// inotify on Linux, and watches nothing elsewhere.
package folderwatch

// Changes says which changes to a folder count.
type Changes int

const (
	// Names covers entries that come and go, and changes of their modes.
	Names Changes = iota
	// Contents covers those, and writes to the folder's files.
	Contents
)
