//go:build !amd64

package bert

func multiplyAdd(out panel, matrix []float32, rowStep, columnStep int, in panel) {
	multiplyAddPortable(out, matrix, rowStep, columnStep, in)
}

// Dot returns the dot product of two vectors of the same size, which have one signed byte for each dimension.
func Dot(a, b []byte) int32 { return dotPortable(a, b) }
