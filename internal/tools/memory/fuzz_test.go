package memory

import (
	"strings"
	"testing"
)

// FuzzPassages checks that passages keep to their size and their order, and that no line is lost.
func FuzzPassages(f *testing.F) {
	f.Add("# a\n\nb c\n## d\n", uint8(1))
	f.Add("汉字 ", uint8(200))
	f.Fuzz(func(t *testing.T, text string, times uint8) {
		text = strings.Repeat(strings.ToValidUTF8(text[:min(len(text), 200)], ""), int(times))
		lines, covered, before := strings.Split(text, "\n"), map[int]bool{}, 1
		for _, p := range split(text) {
			if len(p.text) > passageBytes || p.first < before || p.last < p.first || p.last > len(lines) {
				t.Fatalf("%+v after line %d", p, before)
			}
			for before = p.first; before < p.last; before++ {
				covered[before] = true
			}
			covered[p.last] = true
		}
		for i, line := range lines {
			if strings.TrimSpace(line) != "" && !covered[i+1] {
				t.Fatalf("line %d is lost", i+1)
			}
		}
	})
}

func FuzzVectors(f *testing.F) {
	f.Add([]byte(`{"data": [{"index": 1, "embedding": [0, 1e308]}, {"index": 0, "embedding": [0, 0]}]}`))
	f.Fuzz(func(t *testing.T, answer []byte) {
		if v, err := parseVectors(answer, 2); err == nil && (len(v[0]) == 0 || len(v[0]) != len(v[1])) {
			t.Errorf("%v", v)
		}
	})
}
