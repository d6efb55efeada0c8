package secret

import "testing"

func TestAStreamThatBreaksShowsNoHalfOfASecret(t *testing.T) {
	s := Stream{Set: &Set{}}
	s.Set.Add("sk-0123456789")
	if shown := s.Add("it is sk-01234567") + s.Flush(true); shown != "it is " {
		t.Errorf("%q was shown", shown)
	}
}

func FuzzStreamMasksWhereverItBreaks(f *testing.F) {
	const key = "sk-sk-0123456789"
	for size := range uint8(20) {
		f.Add("it is sk-", " and sk-s", size)
	}
	f.Fuzz(func(t *testing.T, before, after string, size uint8) {
		s, shown := Stream{Set: &Set{}}, ""
		s.Set.Add(key)
		for rest := before + key + after; rest != ""; {
			n := min(int(size)+1, len(rest))
			shown, rest = shown+s.Add(rest[:n]), rest[n:]
		}
		if shown += s.Flush(false); shown != s.Set.Mask(before+key+after) {
			t.Errorf("%q was shown", shown)
		}
	})
}
