package secret

import (
	"fmt"
	"slices"
	"sync"
	"testing"
)

func TestMask(t *testing.T) {
	var s Set
	s.Add("sk-short1", " sk-short1-and-longer\n", "ollama", "")
	for text, want := range map[string]string{
		"sk-short1, sk-short1":     Placeholder + ", " + Placeholder,
		"key=sk-short1-and-longer": "key=" + Placeholder,
		"ollama is a dummy key":    "ollama is a dummy key",
	} {
		if got := s.Mask(text); got != want {
			t.Errorf("Mask(%q) = %q", text, got)
		}
	}
}

func TestScrubGoesByValue(t *testing.T) {
	var s Set
	s.Add("sk-12345678")
	env := []string{"KEY=sk-12345678", "PATH=/bin", "URL=https://x/?a=sk-12345678", "ODD"}
	if got := s.Scrub(env); !slices.Equal(got, []string{"PATH=/bin", "ODD"}) || env[0] != "KEY=sk-12345678" {
		t.Errorf("got %q, and the original became %q", got, env)
	}
}

func TestNilSetIsEmpty(t *testing.T) {
	var s *Set
	s.Add("sk-12345678")
	if s.Mask("sk-12345678") != "sk-12345678" || len(s.Scrub([]string{"A=sk-12345678"})) != 1 {
		t.Error("a nil set hid something")
	}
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
