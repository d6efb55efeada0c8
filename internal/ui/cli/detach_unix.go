//go:build unix

package cli

import "syscall"

// detached returns the attributes that keep Ctrl+C in this terminal from reaching a child process.
func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
