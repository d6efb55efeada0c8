//go:build !linux

package sandbox

import "fmt"

func (b *Box) landlock(zones, Program) (Launch, error) {
	return Launch{}, fmt.Errorf("%w: Landlock is part of Linux", ErrUnavailable)
}

// RunConfined runs change. Only on Linux can the kernel limit it to the writable folders.
func (b *Box) RunConfined(change func() error) error { return change() }
