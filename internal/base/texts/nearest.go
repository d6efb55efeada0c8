package texts

import "strings"

// Nearest returns the choice that word is most likely a typo of, or "" if none is close.
func Nearest(word string, choices []string) string {
	typed := []rune(strings.ToLower(Head(word, 256)))
	best, limit := "", min(len(typed)/3+1, 4)+1
	for _, choice := range choices {
		if d := distance(typed, []rune(strings.ToLower(choice))); d < limit {
			best, limit = choice, d
		}
	}
	return best
}

// distance counts the insertions, deletions, changes and swaps of neighbours that turn a into b.
func distance(a, b []rune) int {
	older, old, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range old {
		old[j] = j
	}
	for i := range a {
		row[0] = i + 1
		for j := range b {
			change := old[j]
			if a[i] != b[j] {
				change++
			}
			row[j+1] = min(change, row[j]+1, old[j+1]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
		older, old, row = old, row, older
	}
	return old[len(b)]
}
