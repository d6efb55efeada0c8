package files

import (
	"fmt"
	"strings"
	"unicode"

	"chela/internal/base/secret"
	"chela/internal/base/texts"
)

// hint explains why old may not have been found, and quotes the closest text for the model to copy.
func (d document) hint(old, text string, earlier []edit, secrets *secret.Set) string {
	masked := secrets.Mask(d.text)
	if strings.Contains(old, secret.Placeholder) && masked != d.text {
		return "It cannot match: " + errPlaceholder.Error()
	}
	for _, e := range earlier {
		if strings.Contains(toLF(e.NewText), old) {
			return "It is in the newText of an earlier edit, but all edits are matched against the file as it was. Merge the two."
		}
	}
	advice := ""
	if at := strings.Index(d.text, text); len(strings.TrimSpace(text)) > 8 && at >= 0 && !strings.Contains(old, text) {
		advice = fmt.Sprintf("newText is already at %s, so this edit may have been made. ", d.lineList([]int{at}))
	}
	wanted := strings.Split(strings.Trim(old, "\n"), "\n")
	first := closestLine(masked, wanted)
	if first < 0 {
		return advice + "Read the file again and copy the text exactly."
	}
	var quote strings.Builder
	n := 0
	for line := range strings.Lines(masked) {
		if n++; n > first && n <= first+len(wanted) {
			quote.WriteString(line)
		}
	}
	if normalize(old) != "" && strings.Contains(normalize(quote.String()), normalize(old)) {
		advice += "It differs only in spaces, tabs, quotes, dashes or letter case. "
	}
	return fmt.Sprintf("%sThe closest text starts at line %d; copy it exactly:\n%s", advice, first+1, texts.ElideMiddle(quote.String(), 2000))
}

// closestLine returns the index of the line where wanted fits best, or -1. Each line of the text that resembles a
// wanted line votes for the start position that would align the two.
func closestLine(text string, wanted []string) int {
	const maxCompared, minShared = 12, 4
	var keys []string
	for _, line := range wanted[:min(len(wanted), maxCompared)] {
		keys = append(keys, normalize(line))
	}
	var votes [maxCompared]int // votes for the last maxCompared start positions, indexed modulo that length
	best, bestVotes, n := -1, 0, 0
	for line := range strings.Lines(text) {
		votes[n%maxCompared] = 0
		line = normalize(line)
		for i, key := range keys[:min(len(keys), n+1)] {
			shared := sharedEnds(line, key)
			if strings.Contains(line, key) {
				shared = len(key)
			}
			if start := n - i; 2*shared > len(key) && shared >= min(minShared, len(key)) {
				if votes[start%maxCompared] += shared; votes[start%maxCompared] > bestVotes {
					best, bestVotes = start, votes[start%maxCompared]
				}
			}
		}
		n++
	}
	return best
}

func sharedEnds(a, b string) int {
	limit, head, tail := min(len(a), len(b)), 0, 0
	for head < limit && a[head] == b[head] {
		head++
	}
	for head+tail < limit && a[len(a)-1-tail] == b[len(b)-1-tail] {
		tail++
	}
	return head + tail
}

// normalize removes differences that are hard to see: spaces, kinds of quotes and dashes, and letter case.
func normalize(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r), r == '\u200b', r == '\ufeff':
			return -1
		case strings.ContainsRune("'‘’“”", r):
			return '"'
		case r == '–', r == '—':
			return '-'
		}
		return unicode.ToLower(r)
	}, text)
}
