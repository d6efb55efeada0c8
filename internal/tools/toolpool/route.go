package toolpool

import (
	"cmp"
	_ "embed" // the word lists
	"slices"
	"strings"
	"unicode"

	"chela/internal/base/rank"
	"chela/internal/base/texts"
	"chela/internal/core/tool"
)

var (
	//go:embed command_keywords.txt
	commandKeywords string
	//go:embed glossary.txt
	glossary string
)

const maxQueryBytes = 16 << 10

// Candidate is a tool or a chat command that a search can find. A command's name includes its slash.
type Candidate struct {
	Name, Description, Keywords string
	BuiltIn                     bool
}

// Candidate converts the entry for Rank.
func (e Entry) Candidate(builtIn tool.Catalog) Candidate {
	declared := builtIn.Find(e.Name)
	return Candidate{Name: e.Name, Description: e.Description, Keywords: declared.Keywords, BuiltIn: declared.Name != ""}
}

// Rank returns the candidates that match a text, best first. A candidate comes ahead of the rest if the text
// contains its exact name and that name is not an ordinary word, as with web_fetch.
func Rank(candidates []Candidate, text string) []rank.Match {
	text = texts.Head(text, maxQueryBytes)
	known := wordList(commandKeywords)
	items := make([]rank.Item, len(candidates))
	for i, c := range candidates {
		items[i] = rank.Item{{Text: c.Name, Weight: 3}, {Weight: 2}, {Text: texts.Head(c.Description, 2000), Weight: 1}}
		if c.BuiltIn {
			// A built-in description mostly says how to call the tool, so its keywords count for more.
			items[i][1].Text, items[i][2].Weight = cmp.Or(c.Keywords, known[c.Name]), 0.3
		}
	}
	found := rank.New(items).Search(text+translated(text), len(items))
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool {
		return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' && r != '-'
	})
	if len(found) > 0 {
		lead := found[0].Score
		for i, match := range found {
			name := strings.ToLower(candidates[match.Index].Name)
			if slices.Contains(words, name) && (len(words) == 1 || strings.ContainsAny(name, "_-")) {
				found[i].Score += lead
			}
		}
	}
	slices.SortStableFunc(found, func(a, b rank.Match) int { return cmp.Compare(b.Score, a.Score) })
	return found
}

// translated gives the English for the Chinese words in a text, since servers describe their tools in English.
func translated(text string) (english string) {
	for line := range strings.Lines(glossary) {
		words, chinese, ok := strings.Cut(line, ":")
		if ok && slices.ContainsFunc(strings.Fields(chinese), func(word string) bool { return strings.Contains(text, word) }) {
			english += " " + words
		}
	}
	return english
}

func wordList(text string) map[string]string {
	list := map[string]string{}
	for line := range strings.Lines(text) {
		name, words, _ := strings.Cut(line, ":")
		list[name] = words
	}
	return list
}
