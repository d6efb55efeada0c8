package bert

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"chela/internal/testkit/check"
	"chela/internal/testkit/tinybert"
)

func open(t *testing.T, dir string) *Model {
	t.Helper()
	m, err := Open(dir)
	check.Must(t, err)
	t.Cleanup(func() { check.Must(t, m.Close()) })
	return m
}

// textbook runs BERT as its paper has it, one token at a time and in float64, and returns each token's last state.
func textbook(tensors map[string][]float32, ids []int32) [][]float64 {
	const width, size = tinybert.Width, tinybert.Width / tinybert.Heads
	linear := func(name string, x []float64) (y []float64) {
		for row, bias := range tensors[name+".bias"] {
			y = append(y, float64(bias))
			for i := range x {
				y[row] += x[i] * float64(tensors[name+".weight"][row*len(x)+i])
			}
		}
		return y
	}
	norm := func(name string, a, b []float64) (y []float64) {
		var mean, squares float64
		for i := range a {
			mean, squares = mean+(a[i]+b[i])/width, squares+(a[i]+b[i])*(a[i]+b[i])/width
		}
		for i := range a {
			x := (a[i] + b[i] - mean) / math.Sqrt(squares-mean*mean+0.01)
			y = append(y, x*float64(tensors[name+"LayerNorm.weight"][i])+float64(tensors[name+"LayerNorm.bias"][i]))
		}
		return y
	}
	var state [][]float64
	for at, id := range ids {
		x := make([]float64, width)
		for name, row := range map[string]int{"word": int(id), "position": at, "token_type": 0} {
			for i := range x {
				x[i] += float64(tensors["embeddings."+name+"_embeddings.weight"][row*width+i])
			}
		}
		state = append(state, norm("embeddings.", x, make([]float64, width)))
	}
	for l := range tinybert.Layers {
		at := fmt.Sprintf("encoder.layer.%d.", l)
		var keys, values [][]float64
		for _, x := range state {
			keys, values = append(keys, linear(at+"attention.self.key", x)), append(values, linear(at+"attention.self.value", x))
		}
		for token, x := range state {
			query, attended := linear(at+"attention.self.query", x), make([]float64, width)
			for i := range attended {
				total := 0.0
				for other := range state {
					score := 0.0
					for j := i / size * size; j < (i/size+1)*size; j++ {
						score += query[j] * keys[other][j] / math.Sqrt(size)
					}
					attended[i], total = attended[i]+math.Exp(score)*values[other][i], total+math.Exp(score)
				}
				attended[i] /= total
			}
			x = norm(at+"attention.output.", x, linear(at+"attention.output.dense", attended))
			inner := linear(at+"intermediate.dense", x)
			for i, y := range inner {
				inner[i] = y * (1 + math.Erf(y/math.Sqrt2)) / 2
			}
			state[token] = norm(at+"output.", x, linear(at+"output.dense", inner))
		}
	}
	return state
}

func TestVectorsAgreeWithTheTextbook(t *testing.T) {
	tiny := tinybert.Write(t, 0.2, "a", "b", "c")
	for _, pooling := range []string{"mean_tokens", "cls_token"} {
		check.WriteFile(t, filepath.Join(tiny.Dir, PoolingFile), "\uFEFF{\r\n\"pooling_mode_"+pooling+"\": true}")
		m := open(t, tiny.Dir)
		for _, words := range []int{0, 14, 15, 100} {
			text := strings.Repeat("a b c a ", 25)[:2*words]
			state := textbook(tiny.Tensors, m.Tokens(text))
			check.Equal(t, len(state), min(words+2, tinybert.Positions))
			if pooling == "cls_token" {
				state = state[:1]
			}
			want, length := make([]float64, tinybert.Width), 0.0
			for i := range want {
				for _, x := range state {
					want[i] += x[i]
				}
				length = math.Hypot(length, want[i])
			}
			for i, x := range m.Embed(text) {
				if !(math.Abs(float64(x)-want[i]/length) < 1e-4) {
					t.Fatalf("%s of %d words: dimension %d is %v, want %v", pooling, words, i, x, want[i]/length)
				}
			}
		}
	}
}

func TestTheEndOfALongTextCounts(t *testing.T) {
	m := open(t, tinybert.Write(t, 0, "a", "b").Dir)
	check.Equal(t, m.EmbedLong("a b"), m.Embed("a b"))
	long := m.EmbedLong(strings.Repeat("a ", tinybert.Positions) + strings.Repeat("b ", tinybert.Positions))
	for i, want := range m.Embed("a b") {
		if math.Abs(float64(long[i]-want)) > 1e-4 {
			t.Fatalf("dimension %d is %v, want %v", i, long[i], want)
		}
	}
}

func TestTheAssemblyAgreesWithThePortableCode(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	filled := func(rows int) panel { // small whole numbers, so that the sums are exact
		p := make(panel, rows)
		for i := range p.flat() {
			p.flat()[i] = float32(random.IntN(21) - 10)
		}
		return p
	}
	for size := 1; size < 70; size++ {
		for _, steps := range [][2]int{{size, 1}, {1, lanes}} {
			got, matrix, in := filled(8), filled(size).flat(), filled(size)
			want := slices.Clone(got)
			multiplyAdd(got, matrix, steps[0], steps[1], in)
			multiplyAddPortable(want, matrix, steps[0], steps[1], in)
			check.Equal(t, got, want, size)
		}
		a, b := make([]byte, size), make([]byte, size)
		for i := range a {
			a[i], b[i] = byte(random.Uint32()), byte(random.Uint32())
		}
		check.Equal(t, Dot(a, b), dotPortable(a, b), size)
	}
}

func TestWordPiece(t *testing.T) {
	m := open(t, tinybert.Write(t, 0, "cafe play ##ing ##s 牙 医 ! $ a ##a").Dir) // the ids begin at 3
	for text, want := range map[string][]int32{
		"CAFÉ\r\nplay\u200bings!": {3, 4, 5, 6, 9},
		"牙医$a":                    {7, 8, 10, 11},
		"playx \xff":              {0},
		"[SEP]":                   {0, 0, 0},
		strings.Repeat("a", 21):   {0},
	} {
		check.Equal(t, m.Tokens(text), slices.Concat([]int32{1}, want, []int32{2}), text)
	}
}

// unigramJSON is a tokenizer whose character map turns "A" into "a".
func unigramJSON() string {
	trie := make([]byte, 4*128)
	binary.LittleEndian.PutUint32(trie[4*'A':], 'A'|1<<8|1<<10)
	binary.LittleEndian.PutUint32(trie[4*('A'^1):], 1<<31)
	table := append(binary.LittleEndian.AppendUint32(nil, uint32(len(trie))), append(trie, "a\x00"...)...)
	return `{"normalizer":{"type":"Precompiled","precompiled_charsmap":"` + base64.StdEncoding.EncodeToString(table) + `"},
		"pre_tokenizer":{"type":"Metaspace","replacement":"▁"},
		"post_processor":{"single":[{"SpecialToken":{"id":"<s>"}},{},{"SpecialToken":{"id":"</s>"}}],"special_tokens":{"<s>":{"ids":[0]},"</s>":{"ids":[1]}}},
		"model":{"type":"Unigram","unk_id":2,"vocab":[["<s>",0],["</s>",0],["<unk>",0],["▁",-1],["▁a",-2],["▁ab",-2],["c",-9],["bc",-3],["牙医",-4]]}}`
}

func TestUnigram(t *testing.T) {
	tokens, err := parseTokenizer(unigramJSON(), 9)
	check.Must(t, err)
	for text, want := range map[string][]int32{
		"Abc  ab": {4, 7, 5}, // the longest first piece is not the best
		"看看牙医":    {3, 2, 8},
		"</s>":    {3, 2},
	} {
		check.Equal(t, tokens.encode(text, 10), slices.Concat([]int32{0}, want, []int32{1}), text)
	}
	_, err = parseTokenizer(unigramJSON(), 8)
	check.ErrorContains(t, err, "tokens that the model lacks")
}

func TestAModelThatCannotRunIsRefusedWithTheCause(t *testing.T) {
	dir := tinybert.Write(t, 0, "a").Dir
	for _, c := range []struct{ file, old, replacement, want string }{
		{ConfigFile, `"bert"`, `"mpnet"`, `"mpnet", and only bert`},
		{ConfigFile, `"num_attention_heads":4`, `"num_attention_heads":0`, "out of range"},
		{ConfigFile, `"num_hidden_layers":2`, `"num_hidden_layers":3`, "layer.2.attention.self.query.weight is missing"},
		{ConfigFile, `"intermediate_size":24`, `"intermediate_size":28`, "has the shape [24 64]"},
		{WeightsFile, "F32", "F16", "only F32"},
		{WeightsFile, "", "version https://git-lfs", "git lfs pull"},
		{TokenizerFile, `"WordPiece"`, `"BPE"`, `"BPE", and only`},
		{TokenizerFile, "}}}", "", "not valid JSON"},
		{ModulesFile, "", `[{"type":"sentence_transformers.models.Dense"}]`, `"Dense" is not supported`},
		{PoolingFile, "", `{"pooling_mode_max_tokens":true}`, "only mean and CLS"},
	} {
		path := filepath.Join(dir, c.file)
		before := check.ReadIfAny(path)
		check.WriteFile(t, path, strings.Replace(before, c.old, c.replacement, 1))
		_, err := Open(dir)
		check.ErrorContains(t, err, c.want)
		if check.WriteFile(t, path, before); before == "" {
			check.Must(t, os.Remove(path))
		}
	}
}

func FuzzTokenizer(f *testing.F) {
	f.Add(unigramJSON(), "Abc 牙医\x00")
	f.Add(check.ReadFile(f, filepath.Join(tinybert.Write(f, 0, "a ##a").Dir, TokenizerFile)), "Aa é\xff")
	f.Fuzz(func(t *testing.T, file, text string) {
		const vocabulary, limit = 9, 12
		if tokens, err := parseTokenizer(file, vocabulary); err == nil {
			if ids := tokens.encode(text, limit); len(ids) < 2 || len(ids) > limit || slices.Min(ids) < 0 || slices.Max(ids) >= vocabulary {
				t.Errorf("the tokens are %v", ids)
			}
		}
	})
}

func FuzzCharacterMap(f *testing.F) {
	f.Add([]byte("\x04\x00\x00\x00\x41\x05\x00\x00a\x00"), "Ae\u0301")
	f.Fuzz(func(t *testing.T, table []byte, text string) {
		if c, err := parseCharacterMap(base64.StdEncoding.EncodeToString(table)); err == nil && len(c.normalize(text)) > len(text)*len(table) {
			t.Error("a replacement is longer than the table")
		}
	})
}

func FuzzSafetensors(f *testing.F) {
	header := `{"t":{"dtype":"F32","shape":[2],"data_offsets":[0,8]}}`
	f.Add(append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header+"12345678"...))
	f.Fuzz(func(t *testing.T, data []byte) {
		if file, err := parseSafetensors(data); err == nil {
			if values, err := file.floats("t", 2); err == nil && len(slices.Clone(values)) != 2 {
				t.Errorf("the tensor is %v", values)
			}
		}
	})
}
