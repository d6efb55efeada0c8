package files

import (
	"fmt"
	"io"
	"os"

	"chela/internal/config"
	"chela/internal/core/tool"
	"chela/internal/host/sandbox"
)

// Reader gives other tools the files that read may have, and no others.
type Reader struct{ disk *disk }

// NewReader takes what Tools does.
func NewReader(place tool.Place, cfg config.FS, box *sandbox.Box) Reader {
	return Reader{&disk{place: place, workspaceOnly: cfg.WorkspaceOnly, box: box}}
}

// Resolve returns the real path of a file, which need not exist, or says why it may not be read.
func (r Reader) Resolve(path string) (string, error) { return r.disk.resolve(path, toRead) }

// DisplayPath spells a real path for the model.
func (r Reader) DisplayPath(resolved string) string { return r.disk.shown(resolved) }

// Read returns a file's real path and its bytes, unless there are more than limit.
func (r Reader) Read(path string, limit int64) (resolved string, data []byte, err error) {
	if resolved, err = r.Resolve(path); err != nil {
		return "", nil, err
	}
	if _, err = r.disk.stat(resolved); err != nil {
		return "", nil, err
	}
	file, _, err := openRegular(resolved, os.O_RDONLY)
	if err != nil {
		return "", nil, err
	}
	defer file.Close()
	if data, err = io.ReadAll(io.LimitReader(file, limit+1)); int64(len(data)) > limit {
		return "", nil, fmt.Errorf("%s is over the limit of %d MiB; use grep and read instead", path, limit>>20)
	}
	return resolved, data, err
}
