package protocol

import (
	"bytes"
	"encoding/json"
	"testing"
)

// FuzzCountValues compares the count with the standard library's tokens.
func FuzzCountValues(f *testing.F) {
	f.Add([]byte(`{"a": [1, "\\\",[", [ ], {"b": {}}], "c": null}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		got := countValues(data)
		if !json.Valid(data) {
			return
		}
		d := json.NewDecoder(bytes.NewReader(data))
		d.UseNumber()
		var inside func() int
		inside = func() (n int) {
			open, _ := d.Token()
			if _, ok := open.(json.Delim); !ok {
				return 0
			}
			for ; d.More(); n += 1 + inside() {
				if open == json.Delim('{') {
					_, _ = d.Token() // the key
				}
			}
			_, _ = d.Token()
			return n
		}
		if want := inside(); got != want && want <= maxValues {
			t.Errorf("%d values, want %d", got, want)
		}
	})
}
