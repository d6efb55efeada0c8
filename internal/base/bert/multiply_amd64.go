package bert

import "golang.org/x/sys/cpu"

func multiplyAdd(out panel, matrix []float32, rowStep, columnStep int, in panel) {
	if !cpu.X86.HasAVX2 || !cpu.X86.HasFMA {
		multiplyAddPortable(out, matrix, rowStep, columnStep, in)
		return
	}
	_ = matrix[(len(out)-1)*rowStep+(len(in)-1)*columnStep] // the assembly checks no bounds
	for r := 0; r < len(out); r += blockRows {
		multiplyAddAVX2((*[blockRows][lanes]float32)(out[r:]), &matrix[r*rowStep], rowStep, columnStep, &in[0], len(in))
	}
}

// Dot returns the dot product of two vectors of the same size, which have one signed byte for each dimension.
func Dot(a, b []byte) int32 {
	whole := len(a) &^ 15
	if !cpu.X86.HasAVX2 || whole == 0 {
		return dotPortable(a, b)
	}
	return dotPortable(a[whole:], b[whole:]) + dotAVX2(&a[0], &b[0], whole)
}

//go:noescape
func multiplyAddAVX2(out *[blockRows][lanes]float32, matrix *float32, rowStep, columnStep int, in *[lanes]float32, columns int)

//go:noescape
func dotAVX2(a, b *byte, size int) int32
