package reply

import (
	"strings"
	"testing"
)

func TestAStreamShowsWhatParseKeepsHoweverItIsCut(t *testing.T) {
	for _, text := range []string{
		"[[reply_to_current]] Hello", "a [[ reply_to: 7 ]] b[[audio_as_voice]] c", "m[[1]] and [x] [[", "`[[reply_to_current]]` stays [[reply_to_current]]",
		"```\n[[reply_to_current]]\n```\n[[reply_to_current]]gone", "[[audio_as_voice]][[reply_to_current]] two",
	} {
		for size := 1; size <= len(text); size++ {
			var s Stream
			var shown string
			for at := 0; at < len(text); at += size {
				shown += s.Add(text[at:min(at+size, len(text))])
			}
			if got, want := strings.TrimSpace(shown+s.Flush()), Parse(text).Text; got != want {
				t.Fatalf("%q in pieces of %d: got %q, want %q", text, size, got, want)
			}
		}
	}
}
