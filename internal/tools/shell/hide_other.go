//go:build !linux

package shell

// HideEnvironment has an effect on Linux only. Here, a process's environment is open to its user.
func HideEnvironment() {}
