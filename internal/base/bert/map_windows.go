package bert

import "os"

// mapFile reads a file whole, because Windows could not replace a model whose file is mapped.
func mapFile(path string) (data []byte, unmap func() error, err error) {
	data, err = os.ReadFile(path)
	return data, func() error { return nil }, err
}
