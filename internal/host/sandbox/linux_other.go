//go:build !linux

package sandbox

import (
	"fmt"
	"runtime"
)

func (b *Box) linuxEnforcement() (Enforcement, error) {
	return Enforcement{}, fmt.Errorf("%w: chela has none of that kind for %s", ErrUnavailable, runtime.GOOS)
}

func (b *Box) linuxLaunch(Enforcement, zones, Program) (Launch, error) {
	return Launch{}, ErrUnavailable
}

func (b *Box) findBubblewrap() (string, error) { return "", ErrUnavailable }

// RunConfined runs change. Only on Linux can the kernel limit it to the writable folders.
func (b *Box) RunConfined(change func() error) error { return change() }
