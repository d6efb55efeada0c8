package oslock

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"chela/internal/testkit/check"
)

func open(t *testing.T, path string) *File {
	t.Helper()
	f, err := Open(path)
	check.Must(t, err)
	t.Cleanup(func() { _ = f.Close() })
	return f
}

func expect(t *testing.T, try func(string) (bool, error), name string, want bool) {
	t.Helper()
	if got, err := try(name); got != want || err != nil {
		t.Fatalf("taking %q gave %v, %v; want %v", name, got, err, want)
	}
}

func TestLocksExcludeByName(t *testing.T) {
	path := filepath.Join(t.TempDir(), "locks")
	a, b := open(t, path), open(t, path)
	expect(t, a.TryLock, "x", true)
	expect(t, a.TryLock, "x", false)
	expect(t, b.TryShare, "x", false)
	expect(t, b.TryLock, "y", true)
	b.Unlock("x") // not b's to give up
	_, err := os.ReadFile(path)
	check.Must(t, err)
	expect(t, b.TryLock, "x", false)
	a.Unlock("x")
	expect(t, b.TryShare, "x", true)
	expect(t, a.TryLock, "x", false)
	expect(t, a.TryShare, "x", true)
	check.Must(t, b.Close())
	expect(t, a.TryLock, "y", true)
}

func TestLockDiesWithItsProcess(t *testing.T) {
	if path := os.Getenv("OSLOCK_TEST_HOLD"); path != "" {
		expect(t, open(t, path).TryLock, "x", true)
		fmt.Fprintln(os.Stdout, "held")
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	path := filepath.Join(t.TempDir(), "locks")
	holder := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	holder.Env = append(os.Environ(), "OSLOCK_TEST_HOLD="+path)
	_, _ = holder.StdinPipe() // these fail only after Start
	out, _ := holder.StdoutPipe()
	check.Must(t, holder.Start())
	if line, err := bufio.NewReader(out).ReadString('\n'); line != "held\n" {
		t.Fatalf("the holder said %q, %v", line, err)
	}
	f := open(t, path)
	expect(t, f.TryLock, "x", false)
	check.Must(t, holder.Process.Kill())
	_ = holder.Wait() // reports the kill
	expect(t, f.TryLock, "x", true)
}
