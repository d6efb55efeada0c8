package bert

import (
	"errors"
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"golang.org/x/text/unicode/norm"
)

// wordPiece is BERT's own tokenizer. It takes the longest known piece of a word, again and again.
type wordPiece struct {
	starts, continuations map[string]int32
	unknown               int32
	maxLetters            int

	clean, splitHan, stripAccents, lowerCase bool
}

func parseWordPiece(model map[string]gjson.Result, normalizer, preTokenizer gjson.Result, id func(int64) int32) (splitter, error) {
	if normalizer.Get("type").Str != "BertNormalizer" || preTokenizer.Get("type").Str != "BertPreTokenizer" {
		return nil, errors.New("WordPiece is supported only with BertNormalizer and BertPreTokenizer")
	}
	w := &wordPiece{
		starts: map[string]int32{}, continuations: map[string]int32{}, maxLetters: int(min(model["max_input_chars_per_word"].Int(), 1000)),
		clean: normalizer.Get("clean_text").Bool(), splitHan: normalizer.Get("handle_chinese_chars").Bool(), lowerCase: normalizer.Get("lowercase").Bool(),
	}
	strip := normalizer.Get("strip_accents")
	w.stripAccents = strip.Bool() || strip.Type == gjson.Null && w.lowerCase
	prefix := model["continuing_subword_prefix"].Str
	for piece, number := range model["vocab"].ForEach {
		w.starts[piece.Str] = id(number.Int())
		if rest, ok := strings.CutPrefix(piece.Str, prefix); ok {
			w.continuations[rest] = id(number.Int())
		}
	}
	var ok bool
	if w.unknown, ok = w.starts[model["unk_token"].Str]; !ok {
		return nil, errors.New("its vocabulary lacks the unknown token")
	}
	return w, nil
}

func (w *wordPiece) words(text string) iter.Seq[string] {
	if w.stripAccents {
		text = norm.NFD.String(text)
	}
	var spaced strings.Builder
	for _, r := range text {
		switch {
		case r == '\t' || r == '\n' || r == '\r':
			spaced.WriteByte(' ')
		case w.clean && (r == utf8.RuneError || unicode.In(r, unicode.Cc, unicode.Cf, unicode.Co)):
		case w.stripAccents && unicode.Is(unicode.Mn, r):
		case w.splitHan && isHan(r), unicode.IsPunct(r), r < utf8.RuneSelf && unicode.IsSymbol(r):
			spaced.WriteString(" " + string(r) + " ")
		case w.lowerCase:
			spaced.WriteRune(unicode.ToLower(r))
		default:
			spaced.WriteRune(r)
		}
	}
	return strings.FieldsSeq(spaced.String())
}

// isHan reports whether BERT counts r as a Chinese character. Its ranges differ from unicode.Han.
func isHan(r rune) bool {
	return r >= 0x3400 && r <= 0x4DBF || r >= 0x4E00 && r <= 0x9FFF || r >= 0xF900 && r <= 0xFAFF ||
		r >= 0x20000 && r <= 0x2A6DF || r >= 0x2A700 && r <= 0x2B81F || r >= 0x2B920 && r <= 0x2CEAF || r >= 0x2F800 && r <= 0x2FA1F
}

func (w *wordPiece) appendPieces(ids []int32, word string) []int32 {
	if utf8.RuneCountInString(word) > w.maxLetters {
		return append(ids, w.unknown)
	}
	before := len(ids)
	for pieces := w.starts; word != ""; pieces = w.continuations {
		end := len(word)
		for ; end > 0; end-- {
			if id, ok := pieces[word[:end]]; ok {
				ids = append(ids, id)
				break
			}
		}
		if end == 0 {
			return append(ids[:before], w.unknown)
		}
		word = word[end:]
	}
	return ids
}
