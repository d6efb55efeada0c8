//go:build !darwin && !(linux && (amd64 || arm64))

package isolate

// confine does nothing here: the child has only its limits.
func confine() {}

func wrapperFor(_, _ string) []string { return nil }
