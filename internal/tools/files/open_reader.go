package files

import "os"

// Open opens a regular file at a path that Resolve returned. It fails if a link has taken the path's place since.
func (r Reader) Open(resolved string) (*os.File, error) {
	file, _, err := openRegular(resolved, os.O_RDONLY)
	return file, err
}
