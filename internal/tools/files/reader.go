package files

import (
	"fmt"
	"io"
	"os"

	"chela/internal/config"
	"chela/internal/core/tool"
	"chela/internal/host/sandbox"
)

// Reader lets other tools read exactly the files that the read tool may read.
type Reader struct{ fs *fileSystem }

// NewReader takes the same arguments as Tools.
func NewReader(place tool.Place, cfg config.FS, box *sandbox.Box) Reader {
	return Reader{&fileSystem{place: place, workspaceOnly: cfg.WorkspaceOnly, box: box}}
}

// Resolve returns the real path of a file, which need not exist, or says why it may not be read.
func (r Reader) Resolve(path string) (string, error) { return r.fs.resolve(path, sandbox.Read) }

// DisplayPath formats a real path for the model.
func (r Reader) DisplayPath(resolved string) string { return r.fs.displayPath(resolved) }

// Open opens a regular file at a path that Resolve returned. It fails if the path has since been replaced by a link.
func (r Reader) Open(resolved string) (*os.File, error) {
	file, _, err := openRegular(resolved, os.O_RDONLY)
	return file, err
}

// Read returns a file's real path and its bytes, unless there are more than limit.
func (r Reader) Read(path string, limit int64) (resolved string, data []byte, err error) {
	if resolved, err = r.Resolve(path); err != nil {
		return "", nil, err
	}
	if _, err = r.fs.stat(resolved); err != nil {
		return "", nil, err
	}
	file, err := r.Open(resolved)
	if err != nil {
		return "", nil, err
	}
	defer file.Close()
	if data, err = io.ReadAll(io.LimitReader(file, limit+1)); int64(len(data)) > limit {
		return "", nil, fmt.Errorf("%s is over the limit of %d MiB; use grep and read instead", path, limit>>20)
	}
	return resolved, data, err
}
