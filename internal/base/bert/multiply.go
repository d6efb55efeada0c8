package bert

import "unsafe"

const (
	lanes     = 16
	blockRows = 4 // the assembly computes this many rows at a time
)

func (p panel) flat() []float32 { return unsafe.Slice(&p[0][0], len(p)*lanes) }

// multiplyAddPortable adds the product of a matrix and in to out. The matrix's element in row r and column c is
// matrix[r*rowStep+c*columnStep].
func multiplyAddPortable(out panel, matrix []float32, rowStep, columnStep int, in panel) {
	for r := range out {
		for lane := 0; lane < lanes; lane += 8 { // eight sums fit in any processor's registers
			sums := (*[8]float32)(out[r][lane:])
			s0, s1, s2, s3, s4, s5, s6, s7 := sums[0], sums[1], sums[2], sums[3], sums[4], sums[5], sums[6], sums[7]
			at := r * rowStep
			for c := range in {
				w, x := matrix[at], (*[8]float32)(in[c][lane&8:])
				s0, s1, s2, s3 = s0+w*x[0], s1+w*x[1], s2+w*x[2], s3+w*x[3]
				s4, s5, s6, s7 = s4+w*x[4], s5+w*x[5], s6+w*x[6], s7+w*x[7]
				at += columnStep
			}
			*sums = [8]float32{s0, s1, s2, s3, s4, s5, s6, s7}
		}
	}
}

func dotPortable(a, b []byte) (sum int32) {
	b = b[:len(a)]
	for i, x := range a {
		sum += int32(int8(x)) * int32(int8(b[i]))
	}
	return sum
}
