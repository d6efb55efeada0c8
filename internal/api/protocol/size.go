package protocol

import (
	"bytes"
	"fmt"
)

// maxValues bounds the memory that a request takes once it is decoded. A limit on bytes is not enough, because the
// three bytes of an empty object in a list become a whole struct.
const maxValues = 250_000

// CheckValues refuses JSON that holds too many values to be decoded.
func CheckValues(data []byte) error {
	// Each value follows one of these bytes, and counting them is quick enough for a request that carries a file.
	atMost := bytes.Count(data, []byte(",")) + bytes.Count(data, []byte("[")) + bytes.Count(data, []byte("{"))
	if atMost > maxValues && countValues(data) > maxValues {
		return fmt.Errorf("the request holds more than the limit of %d JSON values; send fewer messages or parts at a time", maxValues)
	}
	return nil
}

// countValues counts the members of all lists and objects, until there are too many.
func countValues(data []byte) (values int) {
	quoted, opened := false, false
	for i := 0; i < len(data) && values <= maxValues; i++ {
		c := data[i]
		if opened && c > ' ' { // The first member has no comma before it.
			if opened = false; c != ']' && c != '}' {
				values++
			}
		}
		switch {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			i++
		case !quoted && c == ',':
			values++
		case !quoted && (c == '[' || c == '{'):
			opened = true
		}
	}
	return values
}
