package bert

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"iter"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/clipperhouse/uax29/v2/graphemes"
	"github.com/tidwall/gjson"
)

const (
	wordStart      = "▁"
	unknownPenalty = 10 // how far SentencePiece scores an unknown character below the rarest piece
	maxPieceBytes  = 256
)

// unigram is SentencePiece's tokenizer. It cuts a word into the pieces that are likeliest together.
type unigram struct {
	ids          map[string]int32
	scores       []float64
	longest      int
	unknown      int32
	unknownScore float64
	characters   characterMap
}

func parseUnigram(model map[string]gjson.Result, normalizer, preTokenizer gjson.Result, id func(int64) int32) (splitter, error) {
	// Newer files add steps that trim and join spaces, which cutting at spaces does as well.
	if normalizer.Get("type").Str == "Sequence" {
		normalizer = normalizer.Get(`normalizers.#(type=="Precompiled")`)
	}
	if preTokenizer.Get("type").Str == "Sequence" {
		preTokenizer = preTokenizer.Get(`pretokenizers.#(type=="Metaspace")`)
	}
	if normalizer.Get("type").Str != "Precompiled" || preTokenizer.Get("replacement").Str != wordStart || model["byte_fallback"].Bool() {
		return nil, errors.New("only a Precompiled normalizer and Metaspace, with no byte fallback, are supported for Unigram")
	}
	const bytesPerEntry = 32
	u := &unigram{ids: make(map[string]int32, len(model["vocab"].Raw)/bytesPerEntry), unknown: id(model["unk_id"].Int())}
	for _, entry := range model["vocab"].ForEach {
		piece, score := "", 0.0
		for _, field := range entry.ForEach {
			if field.Type == gjson.String {
				piece = field.Str
			}
			score = field.Num
		}
		if score < 0 { // special tokens score 0, and no text may stand for one
			u.ids[piece] = id(int64(len(u.scores)))
		}
		u.scores = append(u.scores, score)
		u.longest, u.unknownScore = max(u.longest, len(piece)), min(u.unknownScore, score-unknownPenalty)
	}
	if len(u.ids) == 0 || u.longest > maxPieceBytes {
		return nil, errors.New("its vocabulary is empty or has a piece that is too long")
	}
	var err error
	u.characters, err = parseCharacterMap(normalizer.Get("precompiled_charsmap").Str)
	return u, err
}

func (u *unigram) words(text string) iter.Seq[string] {
	return strings.FieldsSeq(strings.ReplaceAll(u.characters.normalize(text), wordStart, " "))
}

// appendPieces finds the best cut by the Viterbi algorithm.
func (u *unigram) appendPieces(ids []int32, word string) []int32 {
	type cut struct {
		score        float64
		id, lastSize int32
	}
	word = wordStart + word
	best := make([]cut, len(word)+1) // of the word's first bytes
	offer := func(from, to int, id int32, score float64) {
		if score += best[from].score; best[to].lastSize == 0 || score > best[to].score {
			best[to] = cut{score, id, int32(to - from)}
		}
	}
	for from := range word {
		_, size := utf8.DecodeRuneInString(word[from:])
		if _, known := u.ids[word[from:from+size]]; !known {
			offer(from, from+size, u.unknown, u.unknownScore)
		}
		for to := from + size; to <= min(len(word), from+u.longest); to++ {
			if id, known := u.ids[word[from:to]]; known {
				offer(from, to, id, u.scores[id])
			}
		}
	}
	before := len(ids)
	for end := len(word); end > 0; end -= int(best[end].lastSize) {
		// A run of unknown characters is one token.
		if id := best[end].id; id != u.unknown || len(ids) == before || ids[len(ids)-1] != id {
			ids = append(ids, id)
		}
	}
	slices.Reverse(ids[before:])
	return ids
}

// characterMap is SentencePiece's normalization table: a double-array trie in the format of Darts-clone, whose values
// point to replacements that end in a zero byte.
type characterMap struct{ trie, replacements []byte }

func parseCharacterMap(encoded string) (characterMap, error) {
	data, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || len(data) < 4 || uint64(binary.LittleEndian.Uint32(data)) > uint64(len(data)-4) {
		return characterMap{}, errors.New("its character map is damaged")
	}
	end := 4 + binary.LittleEndian.Uint32(data)
	return characterMap{data[4:end], data[end:]}, nil
}

// normalize follows Hugging Face's tokenizers, which replace a short grapheme whole, and otherwise each character.
func (c characterMap) normalize(text string) string {
	var out []byte
	for clusters := graphemes.FromString(text); clusters.Next(); {
		cluster := clusters.Value()
		if replacement, ok := c.find(cluster); ok && len(cluster) < 6 {
			out = append(out, replacement...)
			continue
		}
		for _, r := range cluster {
			if replacement, ok := c.find(string(r)); ok {
				out = append(out, replacement...)
			} else {
				out = utf8.AppendRune(out, r)
			}
		}
	}
	return string(out)
}

// find returns the replacement for the shortest start of text that has one.
func (c characterMap) find(text string) ([]byte, bool) {
	const leaf, hasLeaf, wideOffset = 1 << 31, 1 << 8, 1 << 9
	unit := func(at uint32) uint32 {
		if uint64(at) >= uint64(len(c.trie)/4) {
			return leaf // it matches no byte
		}
		return binary.LittleEndian.Uint32(c.trie[4*at:])
	}
	offset := func(unit uint32) uint32 { return unit >> 10 << (unit & wideOffset >> 6) }
	at := offset(unit(0))
	for _, b := range []byte(text) {
		at ^= uint32(b)
		node := unit(at)
		if b == 0 || node&(leaf|0xFF) != uint32(b) {
			break
		}
		if at ^= offset(node); node&hasLeaf != 0 {
			replacement, _, _ := bytes.Cut(c.replacements[min(int(unit(at)&^leaf), len(c.replacements)):], []byte{0})
			return replacement, true
		}
	}
	return nil, false
}
