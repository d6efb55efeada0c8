package texts

import "strings"

// List joins words as a sentence does: "a, b and c" if the conjunction is "and".
func List(words []string, conjunction string) string {
	if last := len(words) - 1; last > 0 {
		return strings.Join(words[:last], ", ") + " " + conjunction + " " + words[last]
	}
	return strings.Join(words, "")
}
