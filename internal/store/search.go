package store

import (
	"context"
	"slices"
	"sort"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"

	"chela/internal/base/texts"
	"chela/internal/core/document"
	"chela/internal/core/llm"
	"chela/internal/core/reply"
)

// Passage is the place in a transcript where a search found its words.
type Passage struct {
	Seq  int64  `json:"seq"`
	Text string `json:"text"` // one line, around the first word
}

// SearchWords splits what a person typed into the words for HasWords and FindWords. Chinese and Japanese are typed
// without spaces, so their punctuation separates words too.
func SearchWords(typed string) []string {
	phrases := strings.FieldsFunc(typed, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("，、。；！？", r) })
	if len(phrases) == 0 {
		phrases = []string{typed}
	}
	return strings.Fields(texts.Fold(strings.Join(phrases, " ")))
}

// HasWords reports whether text contains all the words, ignoring case and accents.
func HasWords(text string, words []string) bool {
	text = texts.Fold(text)
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}

// FindWords returns the latest message of the user or the model that contains all the words, or nil. It reads
// in short steps, so that a long search does not keep a connection from the runs.
func (s *Store) FindWords(ctx context.Context, session Session, words []string) (found *Passage, err error) {
	const step = 256
	const query = `SELECT seq, body FROM entries WHERE transcript = ? AND seq > ? AND seq <= ? ORDER BY seq DESC`
	for last := session.Entries; last > 0 && found == nil && err == nil; last -= step {
		err = s.reader(ctx).each(query, []any{session.transcript, last - step, last}, func(scan func(...any) error) error {
			var seq int64
			var body string
			err := scan(&seq, &body)
			if text := messageText(body); HasWords(text, words) {
				found = &Passage{seq, excerpt(text, words[0])}
				return errEnoughRows
			}
			return err
		})
	}
	return found, err
}

// messageText is the text of a stored message, found without decoding its pictures and tool output.
func messageText(entry string) string {
	role := llm.Role(gjson.Get(entry, "message.role").Str)
	if role == llm.ToolResult {
		return ""
	}
	var parts []string
	for _, block := range gjson.Get(entry, "message.content").Array() {
		text := block.Get("text").Str
		if name, content, ok := document.Unquote(text); ok {
			text = name + ": " + content
		}
		parts = append(parts, text)
	}
	if role == llm.Assistant {
		return reply.Shown(strings.Join(parts, "\n"))
	}
	return reply.Unwrapped(strings.Join(parts, "\n"))
}

// excerpt returns one line of text that has word near its start.
func excerpt(text, word string) string {
	const leadRunes, lineBytes = 40, 200
	// Folding changes the length of a text, so the word's place is found as the shortest start that folds to enough.
	at, runes := strings.Index(texts.Fold(text), word), []rune(text)
	skip := sort.Search(len(runes), func(n int) bool { return len(texts.Fold(string(runes[:n]))) >= at }) - leadRunes
	if skip <= 0 {
		return texts.Line(text, lineBytes)
	}
	rest := string(runes[skip:])
	if gap := strings.IndexByte(rest, ' '); gap >= 0 && gap < leadRunes/2 { // not in the middle of a word
		rest = rest[gap:]
	}
	return "…" + texts.Line(rest, lineBytes)
}
