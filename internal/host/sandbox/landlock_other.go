//go:build !linux

package sandbox

import "fmt"

func (b *Box) landlock(zones, Program) (Launch, error) {
	return Launch{}, fmt.Errorf("%w: Landlock is part of Linux", ErrUnavailable)
}

// Guard runs change. Only Linux can hold it to the writable folders.
func (b *Box) Guard(change func() error) error { return change() }
