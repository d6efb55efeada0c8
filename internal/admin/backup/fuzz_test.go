package backup

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"chela/internal/testkit/check"
)

// FuzzUnpack checks that whatever two entries are called and hold, nothing is written beside their folder.
func FuzzUnpack(f *testing.F) {
	f.Add("a", "..", true, "a/b")
	f.Add("../a", "x", false, "a/")
	f.Fuzz(func(t *testing.T, first, content string, link bool, second string) {
		var data bytes.Buffer
		w := zip.NewWriter(&data)
		for _, name := range []string{first, second} {
			header := &zip.FileHeader{Name: statePrefix + name}
			if link && name == first {
				header.SetMode(fs.ModeSymlink | 0o777)
			}
			if entry, err := w.CreateHeader(header); err == nil {
				_, _ = entry.Write([]byte(content)) // a folder takes none
			}
		}
		_ = w.Close()
		archive, _ := zip.NewReader(bytes.NewReader(data.Bytes()), int64(data.Len()))
		around := t.TempDir()
		inside := filepath.Join(around, "state")
		if archive == nil || os.Mkdir(inside, 0o700) != nil {
			t.Skip()
		}
		root, err := os.OpenRoot(inside)
		check.Must(t, err)
		defer root.Close()
		for _, file := range archive.File {
			_ = unpack(t.Context(), root, file) // a refusal is as good
		}
		if entries, err := os.ReadDir(around); len(entries) != 1 {
			t.Errorf("%v, %v", entries, err)
		}
	})
}
