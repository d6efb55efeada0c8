// Package bert turns text into a vector with a small BERT model, in the folder layout of sentence-transformers.
//
// The weights are mapped into memory, not copied, so a model opens quickly and processes share it.
package bert

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// The files of a model, relative to its folder. The last three are optional.
const (
	ConfigFile    = "config.json"
	TokenizerFile = "tokenizer.json"
	WeightsFile   = "model.safetensors"
	LengthFile    = "sentence_bert_config.json"
	PoolingFile   = "1_Pooling/config.json"
	ModulesFile   = "modules.json"
)

const maxJSONBytes = 32 << 20

// Model is an open model. It is safe for concurrent use.
type Model struct {
	config
	tokenizer *tokenizer
	maxTokens int
	firstOnly bool // the vector is that of the first token, not the mean of all
	lowerCase bool

	words, positions, types []float32
	norm                    affine
	layers                  []layer
	normalCDF, exp          *table
	unmap                   func() error
}

type config struct {
	Type         string  `json:"model_type"`
	Activation   string  `json:"hidden_act"`
	PositionType string  `json:"position_embedding_type"`
	Width        int     `json:"hidden_size"`
	InnerWidth   int     `json:"intermediate_size"`
	Heads        int     `json:"num_attention_heads"`
	Layers       int     `json:"num_hidden_layers"`
	Positions    int     `json:"max_position_embeddings"`
	Types        int     `json:"type_vocab_size"`
	Vocabulary   int     `json:"vocab_size"`
	Epsilon      float64 `json:"layer_norm_eps"`
}

// affine is the weights and biases of a linear map or of a layer normalization.
type affine struct{ weight, bias []float32 }

type layer struct{ query, key, value, mix, mixNorm, up, down, downNorm affine }

// Open opens the model in a folder.
func Open(dir string) (*Model, error) {
	m := &Model{}
	if err := m.readSettings(dir); err != nil {
		return nil, err
	}
	data, err := readFile(dir, TokenizerFile)
	if err != nil {
		return nil, err
	}
	if m.tokenizer, err = parseTokenizer(string(data), m.Vocabulary); err != nil {
		return nil, fmt.Errorf("%s: %w", TokenizerFile, err)
	}
	if data, m.unmap, err = mapFile(filepath.Join(dir, WeightsFile)); err != nil {
		return nil, err
	}
	if err := m.readWeights(data); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", WeightsFile, err), m.Close())
	}
	m.normalCDF, m.exp = normalCDFTable(), expTable()
	return m, nil
}

// Close releases the weights. No other call may be in progress or follow.
func (m *Model) Close() error { return m.unmap() }

// Tokens returns the ids of a text's tokens, cut to the length that the model takes. Text that spells a special
// token, such as [SEP], is ordinary text.
func (m *Model) Tokens(text string) []int32 { return m.encode(text, m.maxTokens) }

func (m *Model) encode(text string, limit int) []int32 {
	if m.lowerCase {
		text = strings.ToLower(text)
	}
	return m.tokenizer.encode(text, limit)
}

// Embed returns a text's vector, which has length 1. Like sentence-transformers, it ignores what Tokens cuts off.
func (m *Model) Embed(text string) []float32 { return unit(m.forward(m.Tokens(text))) }

// EmbedLong is Embed, except that a text that is too long for the model is read in up to four equal parts, whose
// vectors are averaged.
func (m *Model) EmbedLong(text string) []float32 {
	const maxParts = 4
	room := m.maxTokens - 2
	ids := m.encode(text, maxParts*room+2)
	first, body, last := ids[:1], ids[1:len(ids)-1], ids[len(ids)-1:]
	parts := max((len(body)+room-1)/room, 1)
	sum := make([]float32, m.Width)
	for p := range parts {
		for f, x := range m.forward(slices.Concat(first, body[p*len(body)/parts:(p+1)*len(body)/parts], last)) {
			sum[f] += x
		}
	}
	return unit(sum)
}

func (m *Model) readSettings(dir string) error {
	var (
		length struct {
			Tokens    int  `json:"max_seq_length"`
			LowerCase bool `json:"do_lower_case"`
		}
		modules []struct{ Type string }
		pooling map[string]any
	)
	if err := readJSON(dir, ConfigFile, &m.config); err != nil {
		return err
	}
	for name, into := range map[string]any{LengthFile: &length, ModulesFile: &modules, PoolingFile: &pooling} {
		if err := readJSON(dir, name, into); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if err := m.check(); err != nil {
		return fmt.Errorf("%s: %w", ConfigFile, err)
	}
	for _, module := range modules {
		if kind := module.Type[strings.LastIndex(module.Type, ".")+1:]; !slices.Contains([]string{"Transformer", "Pooling", "Normalize"}, kind) {
			return fmt.Errorf("%s: the module %q is not supported", ModulesFile, kind)
		}
	}
	for key, value := range pooling {
		switch {
		case key == "pooling_mode_cls_token" && value == true, key == "pooling_mode" && value == "cls":
			m.firstOnly = true
		case key == "pooling_mode_mean_tokens", key == "pooling_mode" && value == "mean":
		case strings.HasPrefix(key, "pooling_mode") && value != false:
			return fmt.Errorf("%s: only mean and CLS pooling are supported", PoolingFile)
		}
	}
	m.maxTokens, m.lowerCase = max(min(cmp.Or(length.Tokens, m.Positions), m.Positions), 3), length.LowerCase
	return nil
}

func (c config) check() error {
	switch {
	case c.Type != "bert":
		return fmt.Errorf("the model's type is %q, and only bert is supported", c.Type)
	case c.Activation != "gelu" || c.PositionType != "" && c.PositionType != "absolute":
		return errors.New("only the gelu activation and absolute positions are supported")
	case min(c.Width, c.InnerWidth, c.Heads, c.Layers, c.Types, c.Vocabulary, c.Positions-2) < 1, c.Epsilon <= 0,
		max(c.Width, c.InnerWidth, c.Heads, c.Layers, c.Types, c.Positions) > 1<<14, c.Vocabulary > 1<<22:
		return errors.New("a size is missing or out of range")
	case c.Width%(c.Heads*blockRows) != 0 || c.InnerWidth%blockRows != 0:
		return fmt.Errorf("the sizes of the heads and of the intermediate layer must be multiples of %d", blockRows)
	}
	return nil
}

func (m *Model) readWeights(data []byte) error {
	file, err := parseSafetensors(data)
	if err != nil {
		return err
	}
	tensor := func(name string, shape ...int) (values []float32) {
		if err == nil {
			values, err = file.floats(name, shape...)
		}
		return values
	}
	pair := func(name string, shape ...int) affine {
		return affine{tensor(name+".weight", shape...), tensor(name+".bias", shape[0])}
	}
	width, inner := m.Width, m.InnerWidth
	m.words = tensor("embeddings.word_embeddings.weight", m.Vocabulary, width)
	m.positions = tensor("embeddings.position_embeddings.weight", m.Positions, width)
	m.types = tensor("embeddings.token_type_embeddings.weight", m.Types, width)
	m.norm = pair("embeddings.LayerNorm", width)
	for i := 0; i < m.Layers && err == nil; i++ {
		at := fmt.Sprintf("encoder.layer.%d.", i)
		m.layers = append(m.layers, layer{
			query:    pair(at+"attention.self.query", width, width),
			key:      pair(at+"attention.self.key", width, width),
			value:    pair(at+"attention.self.value", width, width),
			mix:      pair(at+"attention.output.dense", width, width),
			mixNorm:  pair(at+"attention.output.LayerNorm", width),
			up:       pair(at+"intermediate.dense", inner, width),
			down:     pair(at+"output.dense", width, inner),
			downNorm: pair(at+"output.LayerNorm", width),
		})
	}
	return err
}

func readJSON(dir, name string, into any) error {
	data, err := readFile(dir, name)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, into); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

func readFile(dir, name string) ([]byte, error) {
	file, err := os.Open(filepath.Join(dir, name))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxJSONBytes+1))
	if len(data) > maxJSONBytes {
		return nil, fmt.Errorf("%s is larger than %d MB", name, maxJSONBytes>>20)
	}
	return bytes.TrimPrefix(data, []byte("\uFEFF")), err
}
