package wire

import (
	"encoding/json"
	"reflect"
	"testing"
	"unicode/utf8"
)

func FuzzJSONMeansWhatTheStandardLibraryReads(f *testing.F) {
	f.Add("a\"\\\n\t\x00\x7f中\xe4\xb8\uFFFD")
	f.Add(`{ "a\\": ["\u003c\ud83d\ude42\ud83d", 1e3, " \" "] }`)
	f.Fuzz(func(t *testing.T, in string) {
		var back string
		out := new(JSON).String(in).Bytes()
		if err := json.Unmarshal(out, &back); err != nil || !utf8.Valid(out) || back != string([]rune(in)) {
			t.Fatalf("String gave %q (%v)", out, err)
		}
		var want, got any
		if json.Unmarshal([]byte(in), &want) != nil {
			return
		}
		out = new(JSON).Value(in).Bytes()
		if err := json.Unmarshal(out, &got); err != nil || !utf8.Valid(out) || !reflect.DeepEqual(got, want) {
			t.Fatalf("Value gave %q (%v)", out, err)
		}
	})
}
