package memory

import (
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/kljensen/snowball/english"

	"chela/internal/base/dates"
	"chela/internal/base/rank"
)

// These are the stop words and phrases, which say nothing about a question's subject. In each list, a phrase comes
// before any shorter phrase that it contains.
const (
	englishFiller = " tell remember recall please know anything something would could d ll m re ve much many say said "
	phraseFiller  = "什么时候 什麼時候 为什么 為什麼 怎么样 怎麼樣 是不是 有没有 有沒有 告诉我 告訴我 还记得 還記得 什么 什麼 怎么 怎麼 哪里 哪裡 哪儿 哪个 哪個 哪些 " +
		"多少 请问 請問 记得 記得 我们 我們 你们 他们 这个 那个 一下 关于 關於 如何 是否 " +
		"について ください でしょう でしたか ましたか ですか ますか でした ました 教えて です ます いつ どこ だれ なぜ どんな どう どの なに"
	hanFiller    = "的了是在我你他她它吗嗎呢吧啊和与與把被就都也还還有要去这這那哪谁誰几幾个個请請叫给給过過私僕何人"
	hanPronouns  = "我你他她"
	kanaFiller   = "のはがをにでともへか"
	koreanFiller = " 내 제 나 나는 나의 내가 제가 저 저는 우리 그 이 좀 뭐 뭐야 뭐지 뭐예요 뭔가요 몇 누구 왜 "
	koreanAsking = "언제 어디 무엇 무슨 어떻 어떤 얼마 알려 인가 입니 있나 있어 했나 했어"
	koreanEnding = "은는이가을를의에"
)

// An occasion's words are stop words in a question that has a date; the English ones are stems. A relative word
// makes a date depend on when it is said, or opens one of its ends.
const (
	englishOccasion = " talk discuss chat convers happen mention told ask spoke speak note wrote write done thing topic " //nolint:misspell // stems
	hanOccasion     = "聊天 聊 讨论 討論 谈 談 说 說 发生 發生 做 干 对话 對話 事情 事 内容 內容 些"
	englishRelative = " today tonight yesterday last this past next ago weekend since before after until "
	hanRelative     = "今昨前近去上这這本"
)

// maxTerms bounds the work of one search.
const maxTerms = 128

// term is one thing that a question looks for. A passage has it if it has all of its tokens.
type term struct {
	tokens []string
	// weak marks a term that may be only part of a word. It adds to a passage's score, but one weak term is not
	// enough to return the passage.
	weak bool
	// date marks a word of a date. It counts for little, since most passages have their date and do not say it.
	date bool
}

type question struct{ terms []term }

// parseQuestion extracts the search terms and the date from a question in natural language. If the question has only
// stop words and no date, it uses those words.
func parseQuestion(text string, now time.Time) ([]term, dates.Range) {
	var q question
	mention, dated := dates.Find(text, now)
	if dated {
		q.addWords(withoutOccasion(mention.Rest))
		q.addDate(mention.Words)
	} else if q.addWords(text); !slices.ContainsFunc(q.terms, func(t term) bool { return !t.weak }) {
		for script, run := range runs(fold(text)) {
			if script == spaced {
				q.add(false, rank.Stemmer{}.Stem(run))
			} else if script != separator {
				q.addWholeRun(run)
			}
		}
	}
	// If there are too many terms, the weak ones are dropped first.
	strong := slices.DeleteFunc(slices.Clone(q.terms), func(t term) bool { return t.weak })
	terms := slices.Concat(strong, slices.DeleteFunc(q.terms, func(t term) bool { return !t.weak }))
	return terms[:min(len(terms), maxTerms)], mention.Range
}

// withoutOccasion removes the words with which people ask about a day as a whole, as in "what did we discuss".
func withoutOccasion(text string) string {
	for phrase := range strings.FieldsSeq(hanOccasion) {
		text = strings.ReplaceAll(text, phrase, " ")
	}
	var kept strings.Builder
	for script, run := range runs(text) {
		if script != spaced || !strings.Contains(englishOccasion, " "+rank.Stemmer{}.Stem(run)+" ") {
			kept.WriteString(run)
		}
	}
	return kept.String()
}

// addDate adds the words of a date, which a passage about that day might use too. It adds none for a date such as
// "last Tuesday", because that means another day each time it is written.
func (q *question) addDate(words string) {
	for script, run := range runs(words) {
		if script == han && strings.ContainsAny(run, hanRelative) || script == spaced && strings.Contains(englishRelative, " "+run+" ") {
			return
		}
	}
	before := len(q.terms)
	q.addWords(words)
	for i := before; i < len(q.terms); i++ {
		q.terms[i].date = true
	}
}

func (q *question) addWords(text string) {
	stems, bare := rank.Stemmer{}, fold(text)
	for phrase := range strings.FieldsSeq(phraseFiller) {
		bare = strings.ReplaceAll(bare, phrase, " ")
	}
	before := separator
	for script, run := range runs(bare) {
		switch script {
		case spaced:
			if !english.IsStopWord(run) && !strings.Contains(englishFiller, " "+run+" ") {
				q.add(false, stems.Stem(run))
			}
		case han:
			q.addHan(run)
		case hiragana:
			q.addHiragana(run, before != separator)
		case katakana:
			q.addWholeRun(run)
		case hangul:
			q.addKorean(run)
		}
		before = script
	}
}

func (q *question) add(weak bool, tokens ...string) {
	if i := slices.IndexFunc(q.terms, func(t term) bool { return slices.Equal(t.tokens, tokens) }); i >= 0 {
		q.terms[i].weak = q.terms[i].weak && weak
	} else if tokens[0] != "" {
		q.terms = append(q.terms, term{tokens: tokens, weak: weak})
	}
}

// addHan treats each pair of characters as a word, and also a single character between stop characters. A stop
// character may itself be half of a word, so the pairs that contain it are weak terms.
func (q *question) addHan(run string) {
	chars := strings.Split(run, "")
	filler := func(i int) bool { return i < 0 || i >= len(chars) || strings.Contains(hanFiller, chars[i]) }
	for i, char := range chars {
		if !filler(i) {
			q.add(!filler(i-1) || !filler(i+1) || len(chars) == 2 && !strings.Contains(hanPronouns, chars[0]), char)
		}
		if i > 0 && (!filler(i-1) || !filler(i)) {
			q.add((filler(i-1) || filler(i)) && len(chars) > 2, chars[i-1]+char)
		}
	}
}

// addHiragana treats a run that is attached to another word as grammar, and any other run as a word.
func (q *question) addHiragana(run string, attached bool) {
	word := strings.TrimRight(run, kanaFiller)
	if !attached && utf8.RuneCountInString(word) > 1 {
		q.addWholeRun(word)
		return
	}
	for _, pair := range pairs(strings.TrimLeft(word, kanaFiller)) {
		q.add(true, pair)
	}
}

// addWholeRun adds a term that needs the whole run, because unrelated words share many pairs of letters.
func (q *question) addWholeRun(run string) {
	all := pairs(run)
	if all == nil {
		q.add(false, run)
		return
	}
	q.add(false, all...)
	if len(all) > 5 { // long enough to be several words
		for _, pair := range all {
			q.add(true, pair)
		}
	}
}

// addKorean looks for the start of a word, since particles and endings are joined to it.
func (q *question) addKorean(word string) {
	all := pairs(word)
	switch {
	case strings.Contains(koreanFiller, " "+word+" "), all != nil && strings.Contains(koreanAsking, all[0]):
	case all == nil:
		q.add(false, word)
	default:
		for i, pair := range all {
			q.add(i > 0, pair)
		}
		if chars := strings.Split(word, ""); len(chars) == 2 && strings.Contains(koreanEnding, chars[1]) {
			q.add(false, chars[0])
		}
	}
}
