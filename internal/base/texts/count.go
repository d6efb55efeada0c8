package texts

import "strconv"

// Count gives a number with its noun.
func Count(n int, noun string) string { return strconv.Itoa(n) + " " + Plural(n, noun) }

// Plural gives the form that a noun has after n, for nouns whose plural ends in s.
func Plural(n int, noun string) string {
	if n == 1 {
		return noun
	}
	return noun + "s"
}
