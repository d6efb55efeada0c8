package texts

import "strings"

// SplitAdvice splits a message of the form "cause; advice", which is how chela words its errors, so
// that the two parts can be shown apart. It is for layout only: decide what to do by an error's type.
func SplitAdvice(message string) (cause, advice string) {
	cause, advice, _ = strings.Cut(message, "; ")
	return cause, advice
}
