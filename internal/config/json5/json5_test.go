package json5

import (
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"chela/internal/testkit/check"
)

func mustParse(t *testing.T, text string) *Value {
	t.Helper()
	v, err := Parse(text)
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return v
}

func compact(v *Value) string { return Editor{}.format(v, "", false) }

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		"// a\n{a: 1, /* b */ 'b': [true, null,], \"c\": {},} // c": `{"a": 1, "b": [true, null], "c": {}}`,
		`{模型: 1, $a_1: 2, \u0061b: 3, null: 4}`:                     `{"模型": 1, "$a_1": 2, "ab": 3, "null": 4}`,
		`[.5, 5., +1, -0x1F, 1e3, 1.E-2, -Infinity, NaN]`:           `[0.5, 5, 1, -31, 1e3, 1E-2, -Infinity, NaN]`,
		`[123456789012345678901, 0xFFFFFFFFFFFFFFFFF]`:              `[123456789012345678901, 295147905179352825855]`,
		`'\x41\u00e9\ud83d\ude00\0\q\'"\v'`:                         `"Aé😀\u0000q'\"\u000b"`,
		"'a\\\r\nb\\\nc'":                                           `"abc"`,
		"\ufeff\u00a0[\u20281]":                                     `[1]`,
		`{a: 1, a: 2}`:                                              `{"a": 1, "a": 2}`,
	} {
		check.Equal(t, compact(mustParse(t, text)), want, text)
	}
	if v := mustParse(t, " // nothing\n"); v != nil {
		t.Errorf("a document of comments gave %v", v)
	}
	mustParse(t, strings.Repeat("[", MaxDepth)+strings.Repeat("]", MaxDepth))
}

func TestLinesAreCountedWithAnyLineEnd(t *testing.T) {
	for _, eol := range []string{"\n", "\r\n", "\r"} {
		v := mustParse(t, strings.ReplaceAll("{\n/*\n*/ a:\n1,\nb: 2}", "\n", eol))
		if a, b := v.Children[0].Line, v.Children[1].Line; a != 3 || b != 5 {
			t.Errorf("%q: lines %d and %d, want 3 and 5", eol, a, b)
		}
	}
}

func TestSyntaxErrors(t *testing.T) {
	for text, want := range map[string]string{
		"{\na: 1\nb: 2}":                "line 3: expected a comma or }",
		"{\na: [1,\n":                   "line 3: expected ] to close what line 2 opens",
		"{a: 'x\n'}":                    "line 1: this text has no closing quote",
		"{a: “x”}":                      "straight quotes",
		"{a：1}":                         "full-width",
		"# note\n{}":                    "a comment starts with //",
		"{key: sk-private}":             "text needs quotes), found 's'",
		"{a-b: 1}":                      "needs quotes",
		"{} {}":                         "the end of the file",
		"[1,,]":                         "expected a value",
		"[01]":                          "cannot start with 0",
		"[0x]":                          "hexadecimal",
		"[1e]":                          "exponent",
		`['C:\users']`:                  "backslash",
		`['\1']`:                        "backslash",
		"\n/* open":                     "line 2: this comment is never closed",
		strings.Repeat("[", MaxDepth+1): "64 levels",
	} {
		_, err := Parse(text)
		if _, ok := errors.AsType[*SyntaxError](err); !ok || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestAppend(t *testing.T) {
	for text, want := range map[string]string{
		"{}":                                "{\n  \"k\": 2\n}",
		"{ // c\n}":                         "{ // c\n  \"k\": 2\n}",
		"{a: 1}":                            "{a: 1, k: 2}",
		"{ a: 1, }":                         "{ a: 1, k: 2, }",
		"{\n\t\"a\": 1\n}":                  "{\n\t\"a\": 1,\n\t\"k\": 2\n}",
		"{\r\n  a: 1 // c\r\n  // d\r\n}":   "{\r\n  a: 1, // c\r\n  // d\r\n  k: 2\r\n}",
		"{\n  a: 1, // c, with a comma \n}": "{\n  a: 1, // c, with a comma \n  k: 2,\n}",
		"[1]":                               "[1, 2]",
	} {
		root := mustParse(t, text)
		check.Equal(t, NewEditor(text, root).Append(root, &Value{Kind: Number, Key: "k", Text: "2"}), want, text)
	}
}

func TestRemove(t *testing.T) {
	for text, want := range map[string]string{
		"{k: 1}":                           "{}",
		"{ k: 1, b: 2 }":                   "{ b: 2 }",
		"{a: 1, k: 2, b: 3}":               "{a: 1, b: 3}",
		"{\n  \"a\": 1,\n  \"k\": 2\n}":    "{\n  \"a\": 1\n}",
		"{\r\n  k: [\r\n1],\r\n  b: 2}":    "{\r\n  b: 2}",
		"{\n  a: 1, // c\n  k: 2, // d\n}": "{\n  a: 1, // c\n  // d\n}",
	} {
		root := mustParse(t, text)
		k := root.Children[slices.IndexFunc(root.Children, func(v *Value) bool { return v.Key == "k" })]
		check.Equal(t, NewEditor(text, root).Remove(root, k), want, text)
	}
}

func decoded(v *Value) any {
	switch v.Kind {
	case Object:
		object := map[string]any{}
		for _, child := range v.Children {
			object[child.Key] = decoded(child)
		}
		return object
	case Array:
		list := []any{}
		for _, child := range v.Children {
			list = append(list, decoded(child))
		}
		return list
	case Number:
		return json.Number(v.Text)
	case Bool:
		return v.Text == "true"
	case String:
		return v.Text
	default:
		return nil
	}
}

func FuzzParseAgreesWithJSON(f *testing.F) {
	for _, seed := range []string{`{"a":[1,-0.5e+3,"\ud83d\ude00\ud83d\/"],"b":null}`, `{a:'\x41',/**/b:0x1f,}`, `[true,"\ud800\u0041"]`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		v, err := Parse(text)
		if !utf8.ValidString(text) || !json.Valid([]byte(text)) || strings.Count(text, "[")+strings.Count(text, "{") > MaxDepth {
			return
		}
		var want any
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		if err = errors.Join(err, decoder.Decode(&want)); err != nil || !reflect.DeepEqual(decoded(v), want) {
			t.Fatalf("%q: got %v (%v), want %v", text, v, err, want)
		}
	})
}

func FuzzEditChangesOneThing(f *testing.F) {
	for _, seed := range []string{"{a: 1, // c\n b: [2,], /* , */\n}", "[\r1\r,\r2 // x\u2028]", `{"a": {}}`, "{//\n}", "[1 //\n,2]"} {
		f.Add(seed, "k.x", uint8(1))
	}
	f.Fuzz(func(t *testing.T, text, key string, pick uint8) {
		root, err := Parse(text)
		if err != nil || root == nil || root.Kind < Array || !utf8.ValidString(text+" "+key) {
			return
		}
		check := func(edited string, children []*Value) {
			want := compact(&Value{Kind: root.Kind, Children: children})
			if got := compact(mustParse(t, edited)); got != want || json.Valid([]byte(text)) && !json.Valid([]byte(edited)) {
				t.Fatalf("%q became %q, want the value %s", text, edited, want)
			}
		}
		editor := NewEditor(text, root)
		added := &Value{Kind: Object, Key: key, Children: []*Value{{Kind: String, Key: key, Text: key}}}
		check(editor.Append(root, added), append(slices.Clone(root.Children), added))
		if len(root.Children) > 0 {
			i := int(pick) % len(root.Children)
			check(editor.Remove(root, root.Children[i]), slices.Delete(slices.Clone(root.Children), i, i+1))
			added.Key = root.Children[i].Key
			check(editor.Replace(root.Children[i], added), slices.Replace(slices.Clone(root.Children), i, i+1, added))
		}
	})
}

func TestTooManyValuesAreRefused(t *testing.T) {
	_, err := Parse("[" + strings.Repeat("0,", maxValues+1) + "]")
	check.ErrorContains(t, err, "500000 values")
}
