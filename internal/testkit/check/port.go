package check

import (
	"net"
	"testing"
)

// FreePort returns a port on loopback for a program that cannot pick one itself.
func FreePort(t testing.TB) int {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}
