package bert

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"chela/internal/testkit/check"
)

// realModels returns the model folders that scripts/test-real has prepared.
func realModels(tb testing.TB) []string {
	list := os.Getenv("CHELA_TEST_EMBEDDING_MODELS")
	if list == "" {
		tb.Skip("run scripts/test-real memory")
	}
	return filepath.SplitList(list)
}

func TestRealModelsAgreeWithSentenceTransformers(t *testing.T) {
	for _, dir := range realModels(t) {
		m, err := Open(dir)
		check.Must(t, err)
		var cases []struct {
			Text   string
			IDs    []int32
			Vector []float32 // absent where only the tokens are compared
		}
		check.Must(t, json.Unmarshal([]byte(check.ReadFile(t, dir+".json")), &cases))
		worst, vectors := 0.0, 0
		for _, c := range cases {
			if ids := m.Tokens(c.Text); !slices.Equal(ids, c.IDs) {
				t.Errorf("%s: %+q has the tokens %v, want %v", filepath.Base(dir), c.Text, ids, c.IDs)
			} else if c.Vector != nil {
				vectors++
				for i, x := range m.Embed(c.Text) {
					worst = max(worst, math.Abs(float64(x-c.Vector[i])))
				}
			}
		}
		t.Logf("%s: %d texts, %d vectors, largest difference %.1e", filepath.Base(dir), len(cases), vectors, worst)
		if vectors == 0 || !(worst < 1e-4) {
			t.Error("the vectors differ")
		}
		check.Must(t, m.Close())
	}
}

func BenchmarkRealModels(b *testing.B) {
	for _, dir := range realModels(b) {
		b.Run(filepath.Base(dir)+"/open", func(b *testing.B) {
			for b.Loop() {
				m, err := Open(dir)
				check.Must(b, err)
				check.Must(b, m.Close())
			}
		})
		m, err := Open(dir)
		check.Must(b, err)
		for name, words := range map[string]int{"16 tokens": 14, "128 tokens": 126} {
			b.Run(filepath.Base(dir)+"/"+name, func(b *testing.B) {
				for b.Loop() {
					m.Embed(strings.Repeat("the ", words))
				}
			})
		}
		check.Must(b, m.Close())
	}
}
