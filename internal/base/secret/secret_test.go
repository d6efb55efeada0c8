package secret

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"

	"chela/internal/testkit/check"
)

func TestMask(t *testing.T) {
	var s Set
	s.Add("sk-short1", " sk-short1-and-longer\n", "ollama", "")
	for text, want := range map[string]string{
		"sk-short1, sk-short1":     Placeholder + ", " + Placeholder,
		"key=sk-short1-and-longer": "key=" + Placeholder,
		"ollama is a dummy key":    "ollama is a dummy key",
	} {
		check.Equal(t, s.Mask(text), want, text)
	}
}

func TestNilSetIsEmpty(t *testing.T) {
	var s *Set
	s.Add("sk-12345678")
	check.Equal(t, s.Mask("sk-12345678"), "sk-12345678", "a nil set hid something")
}

func TestConcurrentUse(t *testing.T) {
	var s Set
	var group sync.WaitGroup
	for i := range 20 {
		group.Go(func() {
			key := fmt.Sprintf("sk-key-%03d", i)
			if s.Add(key); s.Mask(key) != Placeholder {
				t.Errorf("%s was not masked", key)
			}
		})
	}
	group.Wait()
}

func TestASecretIsMaskedInEverySpelling(t *testing.T) {
	var s Set
	s.Add(`pa"ss/word+1`)
	for _, c := range []struct{ got, want string }{
		{s.Mask(`?key=pa%22ss%2Fword%2B1`), "?key=" + Placeholder},
		{string(s.MaskJSON([]byte(`{"a": "pa\"ss/word+1"}`))), `{"a": "` + Placeholder + `"}`},
		{string(s.MaskJSON([]byte(`{"a": "\u0070a\"ss\/word+1", "b": "\u0070"}`))), `{"a": "` + Placeholder + `", "b": "\u0070"}`},
		{s.MaskTruncated(`use pa"ss/word…`), "use " + Placeholder},
		{s.MaskTruncated(`use pa…`), "use pa…"},
	} {
		check.Equal(t, c.got, c.want)
	}
}

func FuzzMaskJSON(f *testing.F) {
	const key = "sk-12345678"
	f.Add(`{"a":"\u0073k-12345678\/"}`)
	f.Add(`["\\", "sk-12345678"]`)
	var s Set
	s.Add(key)
	f.Fuzz(func(t *testing.T, text string) {
		masked := s.MaskJSON([]byte(text))
		var value any
		if json.Unmarshal([]byte(text), &value) != nil {
			return
		}
		value = nil
		if err := json.Unmarshal(masked, &value); err != nil || strings.Contains(fmt.Sprint(value), key) {
			t.Errorf("%s became %s (%v)", text, masked, err)
		}
	})
}
