// Package json5 parses JSON5 into a tree that remembers where each value was written, and edits
// the text without disturbing the rest of it.
package json5

import "fmt"

// MaxDepth is how deep objects and arrays may nest.
const MaxDepth = 64

// maxValues bounds the memory of a document, whose values each take far more room than their text.
const maxValues = 500_000

// Kind is the type of a value.
type Kind uint8

// The kinds of value.
const (
	Null Kind = iota
	Bool
	Number
	String
	Array
	Object
)

// Value is one value of a document.
type Value struct {
	Kind Kind
	// Key is the value's name in its object.
	Key string
	// Text is a string's content, or any other scalar as JSON spells it, with every digit kept.
	// Infinity, -Infinity and NaN, which JSON lacks, are spelled so.
	Text string
	// Children are an array's items or an object's members, in order, repeated keys included.
	Children []*Value
	// Line is where the key is written or, with no key, the value.
	Line int

	head, start, end int // offsets of the key (or value), the value, and the byte after it
}

// Source returns the value as it is written in text, the document that it was parsed from.
func (v *Value) Source(text string) string { return text[v.start:v.end] }

// SyntaxError says where a document stops being JSON5. It quotes at most one character, because
// the text around a mistake may be a secret.
type SyntaxError struct {
	Line    int
	Message string
}

func (e *SyntaxError) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Message) }
