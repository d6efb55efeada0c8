//go:build unix

package atomicfile

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"chela/internal/testkit/check"
)

func expectFile(t *testing.T, path, text string, mode fs.FileMode) {
	t.Helper()
	data, err := os.ReadFile(path)
	info, statErr := os.Lstat(path)
	if check.Must(t, err, statErr); string(data) != text || info.Mode() != mode {
		t.Errorf("%s holds %q with mode %v, want %q with %v", path, data, info.Mode(), text, mode)
	}
}

func TestKeepsModeAndOwner(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	check.Must(t, Write(path, []byte("one"), 0o600))
	expectFile(t, path, "one", 0o600)
	owner := os.Getuid()
	if owner == 0 {
		owner = 1234
	}
	check.Must(t, os.Chown(path, owner, -1), os.Chmod(path, 0o777), Write(path, []byte("two"), 0o600))
	expectFile(t, path, "two", 0o777)
	if info, _ := os.Stat(path); int(info.Sys().(*syscall.Stat_t).Uid) != owner {
		t.Error("the file changed hands")
	}
}

func TestWritesThroughLinks(t *testing.T) {
	t.Chdir(t.TempDir())
	check.Must(t, os.MkdirAll("deep/er", 0o700), os.Symlink("deep/er", "short"), os.Symlink("../real", "deep/er/link"), os.Symlink("short/link", "first"))
	for _, text := range []string{"made through a dangling link", "replaced"} {
		check.Must(t, Write("first", []byte(text), 0o600))
		expectFile(t, "deep/real", text, 0o600)
	}
}

func TestRefusalsNameThePathAndLeaveNothing(t *testing.T) {
	t.Chdir(t.TempDir())
	check.Must(t, os.Mkdir("folder", 0o700), syscall.Mkfifo("pipe", 0o600), os.Symlink("loop", "loop"))
	for _, path := range []string{"folder", "pipe", "loop", "missing/file"} {
		if err := Write(path, []byte("x"), 0o600); err == nil || !strings.Contains(err.Error(), path) || strings.Contains(err.Error(), ".tmp") {
			t.Errorf("%s: %v", path, err)
		}
	}
	check.ErrorIs(t, Write("missing/file", nil, 0o600), fs.ErrNotExist, "the cause is lost")
	if left, _ := os.ReadDir("."); len(left) != 3 || left[2].Type() != fs.ModeNamedPipe {
		t.Errorf("the folder holds %v", left)
	}
}

func TestReaderNeverSeesHalf(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	const size = 1 << 18
	check.Must(t, Write(path, make([]byte, size), 0o600))
	done := make(chan error, 1)
	go func() {
		var err error
		for i := range byte(20) {
			err = errors.Join(err, Write(path, bytes.Repeat([]byte{i}, size), 0o600))
		}
		done <- err
	}()
	for len(done) == 0 {
		if data, err := os.ReadFile(path); err != nil || len(data) != size || data[0] != data[size-1] {
			t.Errorf("read %d bytes, %v", len(data), err)
			break
		}
	}
	check.Must(t, <-done)
}

func TestAPrivateFileGetsItsFolderAndLosesItsOldMode(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "file")
	check.Must(t, WritePrivate(path, []byte("one")), os.Chmod(path, 0o644), WritePrivate(path, []byte("two")))
	expectFile(t, path, "two", 0o600)
	if WritePrivate(filepath.Dir(path), nil) == nil {
		t.Error("a folder was replaced")
	}
	if info, err := os.Stat(filepath.Dir(path)); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the folder became %v, %v", info, err)
	}
}
