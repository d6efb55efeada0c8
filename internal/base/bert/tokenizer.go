package bert

import (
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/tidwall/gjson"
)

// tokenizer does what a tokenizer.json of Hugging Face describes, for the two kinds that BERT models use.
type tokenizer struct {
	first, last int32 // the special tokens around a text
	splitter
}

type splitter interface {
	// words normalizes a text and cuts it into words.
	words(text string) iter.Seq[string]
	// appendPieces appends the ids of a word's pieces.
	appendPieces(ids []int32, word string) []int32
}

// parseTokenizer reads a tokenizer whose ids must be less than limit. It uses gjson, because encoding/json takes
// several times as long over a vocabulary of 250,000 pieces.
func parseTokenizer(text string, limit int) (*tokenizer, error) {
	if !gjson.Valid(text) {
		return nil, errors.New("it is not valid JSON")
	}
	file := gjson.Parse(text).Map()
	model, post := file["model"].Map(), file["post_processor"]
	inRange := true
	id := func(n int64) int32 {
		inRange = inRange && n >= 0 && n < int64(limit)
		return int32(n)
	}
	first, last := post.Get("cls.1"), post.Get("sep.1")
	if template := post.Get("single").Array(); len(template) == 3 {
		special := post.Get("special_tokens").Map()
		first = special[template[0].Get("SpecialToken.id").Str].Get("ids.0")
		last = special[template[2].Get("SpecialToken.id").Str].Get("ids.0")
	}
	if !first.Exists() || !last.Exists() {
		return nil, errors.New("it does not put one special token before a text and one after")
	}
	t := &tokenizer{first: id(first.Int()), last: id(last.Int())}
	var err error
	switch kind := model["type"].Str; kind {
	case "WordPiece":
		t.splitter, err = parseWordPiece(model, file["normalizer"], file["pre_tokenizer"], id)
	case "Unigram":
		t.splitter, err = parseUnigram(model, file["normalizer"], file["pre_tokenizer"], id)
	default:
		err = fmt.Errorf("its type is %q, and only WordPiece and Unigram are supported", kind)
	}
	if err == nil && !inRange {
		err = errors.New("it has tokens that the model lacks")
	}
	return t, err
}

func (t *tokenizer) encode(text string, limit int) []int32 {
	ids := []int32{t.first}
	for word := range t.words(strings.ToValidUTF8(text, "\uFFFD")) {
		if ids = t.appendPieces(ids, word); len(ids) >= limit {
			break
		}
	}
	return append(ids[:min(len(ids), limit-1)], t.last)
}
