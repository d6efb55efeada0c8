package protocol

import (
	"strings"
	"testing"
)

func TestCheckValuesCountsOutsideStrings(t *testing.T) {
	many := strings.Repeat("{},", maxValues)
	for text, refused := range map[string]bool{
		`[` + many[3:] + `{}]`:            false,
		`[` + many + `{}]`:                true,
		`["\"` + many + `"]`:              false,
		`["\\",` + many[3:] + `{}]`:       true,
		strings.Repeat("[ ", maxValues+2): true,
	} {
		if err := CheckValues([]byte(text)); (err != nil) != refused {
			t.Errorf("%.12s...: %v", text, err)
		}
	}
}
