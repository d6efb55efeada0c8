// Package tinybert writes a tiny BERT model for tests, in the folder layout of sentence-transformers.
package tinybert

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"chela/internal/testkit/check"
)

// The model's sizes.
const (
	Width     = 64
	Inner     = 24
	Heads     = 4
	Layers    = 2
	Positions = 40
)

// Model is a model that was written.
type Model struct {
	Dir     string
	Tensors map[string][]float32
}

// Write makes a model in a new folder. Each meaning is a list of words between spaces, and they get the same
// embedding. The other weights are random and up to about noise in size. With a noise of 0, a text's vector is
// the sum of its meanings, and unknown words count for nothing.
func Write(tb testing.TB, noise float64, meanings ...string) Model {
	tb.Helper()
	w := writer{Model: Model{tb.TempDir(), map[string][]float32{}}, header: map[string]any{}, random: rand.New(rand.NewPCG(1, 2))}
	vocabulary := map[string]int{"[UNK]": 0, "[CLS]": 1, "[SEP]": 2}
	words := w.values(3*Width, 0, noise)
	for _, meaning := range meanings {
		vector := w.values(Width, 0, 1)
		for word := range strings.FieldsSeq(meaning) {
			vocabulary[word], words = len(words)/Width, append(words, vector...)
		}
	}
	w.add("embeddings.word_embeddings.weight", words, len(words)/Width, Width)
	w.add("embeddings.position_embeddings.weight", w.values(Positions*Width, 0, noise), Positions, Width)
	w.add("embeddings.token_type_embeddings.weight", w.values(Width, 0, noise), 1, Width)
	norm := func(name string) {
		w.add(name+"LayerNorm.weight", w.values(Width, 1, noise), Width)
		w.add(name+"LayerNorm.bias", w.values(Width, 0, noise), Width)
	}
	linear := func(name string, out, in int) {
		w.add(name+".weight", w.values(out*in, 0, noise), out, in)
		w.add(name+".bias", w.values(out, 0, noise), out)
	}
	norm("embeddings.")
	for i := range Layers {
		at := fmt.Sprintf("encoder.layer.%d.", i)
		for _, name := range []string{"self.query", "self.key", "self.value", "output.dense"} {
			linear(at+"attention."+name, Width, Width)
		}
		norm(at + "attention.output.")
		linear(at+"intermediate.dense", Inner, Width)
		linear(at+"output.dense", Width, Inner)
		norm(at + "output.")
	}
	header, err := json.Marshal(w.header)
	check.Must(tb, err)
	list, err := json.Marshal(vocabulary)
	check.Must(tb, err)
	for name, text := range map[string]string{
		"model.safetensors": string(binary.LittleEndian.AppendUint64(nil, uint64(len(header)))) + string(header) + string(w.data),
		"config.json": fmt.Sprintf(`{"model_type":"bert","hidden_act":"gelu","hidden_size":%d,"intermediate_size":%d,"num_attention_heads":%d,
			"num_hidden_layers":%d,"max_position_embeddings":%d,"type_vocab_size":1,"vocab_size":%d,"layer_norm_eps":0.01}`,
			Width, Inner, Heads, Layers, Positions, len(words)/Width),
		"tokenizer.json": `{"normalizer":{"type":"BertNormalizer","clean_text":true,"handle_chinese_chars":true,"lowercase":true},
			"pre_tokenizer":{"type":"BertPreTokenizer"},"post_processor":{"cls":["[CLS]",1],"sep":["[SEP]",2]},
			"model":{"type":"WordPiece","unk_token":"[UNK]","continuing_subword_prefix":"##","max_input_chars_per_word":20,"vocab":` + string(list) + `}}`,
	} {
		check.WriteFile(tb, filepath.Join(w.Dir, name), text)
	}
	return w.Model
}

type writer struct {
	Model
	header map[string]any
	data   []byte
	random *rand.Rand
}

func (w *writer) values(count int, mean, spread float64) []float32 {
	values := make([]float32, count)
	for i := range values {
		values[i] = float32(mean + spread*w.random.NormFloat64())
	}
	return values
}

func (w *writer) add(name string, values []float32, shape ...int) {
	w.Tensors[name] = values
	w.header[name] = map[string]any{"dtype": "F32", "shape": shape, "data_offsets": []int{len(w.data), len(w.data) + 4*len(values)}}
	for _, x := range values {
		w.data = binary.LittleEndian.AppendUint32(w.data, math.Float32bits(x))
	}
}
