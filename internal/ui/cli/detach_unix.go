//go:build unix

package cli

import "syscall"

// detached keeps a program that chela starts for the user out of the reach of this terminal's Ctrl+C.
func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
