package bert

import (
	"math"
	"slices"
)

// A panel holds the state of up to 16 neighbouring tokens: one row for each feature, and in it one lane for each
// token. With this layout the weights are used as the file has them, and one routine does every matrix product.
type panel [][lanes]float32

func newPanels(count, rows int) []panel {
	return slices.Collect(slices.Chunk(make(panel, count*rows), rows))
}

// forward runs the model. The lanes after the last token are computed too, but no token attends to them.
func (m *Model) forward(ids []int32) []float32 {
	count := (len(ids) + lanes - 1) / lanes
	state, keys, values := newPanels(count, m.Width), newPanels(count, m.Width), newPanels(count, m.Width)
	query, attended, change := make(panel, m.Width), make(panel, m.Width), make(panel, m.Width)
	inner, scores := make(panel, m.InnerWidth), make(panel, count*lanes)
	for at, id := range ids {
		word, position := m.words[int(id)*m.Width:], m.positions[at*m.Width:]
		for f := range m.Width {
			state[at/lanes][f][at%lanes] = word[f] + position[f] + m.types[f]
		}
	}
	for _, x := range state {
		m.addAndNormalize(x, change, m.norm) // change is still zero
	}
	for _, l := range m.layers {
		for p, x := range state {
			l.key.apply(keys[p], x)
			l.value.apply(values[p], x)
		}
		for _, x := range state {
			l.query.apply(query, x)
			m.attend(attended, query, keys, values, scores, len(ids))
			l.mix.apply(change, attended)
			m.addAndNormalize(x, change, l.mixNorm)
			l.up.apply(inner, x)
			m.gelu(inner)
			l.down.apply(change, inner)
			m.addAndNormalize(x, change, l.downNorm)
		}
	}
	if m.firstOnly {
		return pool(state, 1)
	}
	return pool(state, len(ids))
}

// apply sets out to the linear map of in.
func (a affine) apply(out, in panel) {
	for row, bias := range a.bias {
		for lane := range lanes {
			out[row][lane] = bias
		}
	}
	multiplyAdd(out, a.weight, len(in), 1, in)
}

// attend sets out to the self-attention of one panel of queries over all tokens.
func (m *Model) attend(out, query panel, keys, values []panel, scores panel, tokens int) {
	size := m.Width / m.Heads
	clear(out)
	for from := 0; from < m.Width; from += size {
		to := from + size
		clear(scores)
		for p, key := range keys {
			multiplyAdd(scores[p*lanes:][:lanes], key[from:to].flat(), 1, lanes, query[from:to])
		}
		m.softmax(scores[:tokens], float32(1/math.Sqrt(float64(size))))
		for p, value := range values {
			multiplyAdd(out[from:to], value[from:to].flat(), lanes, 1, scores[p*lanes:min((p+1)*lanes, tokens)])
		}
	}
}

// softmax turns each lane of scaled scores into weights that sum to 1.
func (m *Model) softmax(scores panel, scale float32) {
	largest, sum := scores[0], [lanes]float32{}
	for row := range scores {
		for lane, x := range &scores[row] {
			if x > largest[lane] {
				largest[lane] = x
			}
		}
	}
	for row := range scores {
		for lane, x := range &scores[row] {
			x = m.exp.at((x - largest[lane]) * scale)
			scores[row][lane] = x
			sum[lane] += x
		}
	}
	for lane := range sum {
		sum[lane] = 1 / sum[lane]
	}
	for row := range scores {
		for lane := range lanes {
			scores[row][lane] *= sum[lane]
		}
	}
}

func (m *Model) gelu(x panel) {
	values := x.flat()
	for i, value := range values {
		values[i] = value * m.normalCDF.at(value)
	}
}

// addAndNormalize adds change to x, and applies a layer normalization to each lane.
func (m *Model) addAndNormalize(x, change panel, norm affine) {
	var mean, scale [lanes]float32
	for row := range x {
		for lane, delta := range &change[row] {
			x[row][lane] += delta
			mean[lane] += x[row][lane]
		}
	}
	for lane := range mean {
		mean[lane] /= float32(len(x))
	}
	for row := range x {
		for lane, value := range &x[row] {
			scale[lane] += (value - mean[lane]) * (value - mean[lane])
		}
	}
	for lane, squares := range scale {
		scale[lane] = float32(1 / math.Sqrt(float64(squares)/float64(len(x))+m.Epsilon))
	}
	for row := range x {
		weight, bias := norm.weight[row], norm.bias[row]
		for lane, value := range &x[row] {
			x[row][lane] = (value-mean[lane])*scale[lane]*weight + bias
		}
	}
}

// pool returns the sum of the first tokens.
func pool(state []panel, tokens int) []float32 {
	sum := make([]float32, len(state[0]))
	for f := range sum {
		for at := range tokens {
			sum[f] += state[at/lanes][f][at%lanes]
		}
	}
	return sum
}

// unit scales a vector to length 1, in place.
func unit(vector []float32) []float32 {
	squares := math.SmallestNonzeroFloat64
	for _, x := range vector {
		squares += float64(x) * float64(x)
	}
	for f, x := range vector {
		vector[f] = float32(float64(x) / math.Sqrt(squares))
	}
	return vector
}

const (
	tableSteps = 4096
	tableSpan  = 16
)

// table interpolates a function that is nearly constant outside a span. It is accurate to about 2e-6, and several
// times faster than package math, which would take as long as the matrix products.
type table struct {
	from   float32
	values [tableSteps + 1]float32
}

func newTable(from float64, f func(float64) float64) *table {
	t := &table{from: float32(from)}
	for i := range t.values {
		t.values[i] = float32(f(from + float64(i)*tableSpan/tableSteps))
	}
	return t
}

func normalCDFTable() *table {
	return newTable(-tableSpan/2, func(x float64) float64 { return math.Erfc(-x/math.Sqrt2) / 2 })
}

func expTable() *table { return newTable(-tableSpan, math.Exp) }

func (t *table) at(x float32) float32 {
	x = (x - t.from) * (tableSteps / tableSpan)
	if x > 0 && x < tableSteps {
		i := int(x)
		return t.values[i] + (x-float32(i))*(t.values[i+1]-t.values[i])
	} else if x > 0 {
		return t.values[tableSteps]
	}
	return 0
}
