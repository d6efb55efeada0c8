package reply

import (
	"strings"
	"testing"

	"chela/internal/testkit/check"
)

func TestParse(t *testing.T) {
	const code = "Use `[[reply_to_current]]`:\n````sh\n```\nMEDIA:a.txt\n[[audio_as_voice]]\n````\nif [[ -f x ]]"
	for text, want := range map[string]Reply{
		"[[ Reply_To_Current ]] Hello":             {Text: "Hello", Current: true},
		"Yes [[reply_to: 17]] and [[wiki]]":        {Text: "Yes and [[wiki]]", To: "17"},
		"Here:\r\nMEDIA: `out/a b.png`\r\nThe end": {Text: "Here:\r\nThe end", Media: []string{"out/a b.png"}},
		"[[audio_as_voice]]```\nMEDIA:x\n```":      {Text: "```\nMEDIA:x\n```", Voice: true},
		"See MEDIA:a.txt":                          {Text: "See MEDIA:a.txt"},
		"Sent. NO_REPLY":                           {Text: "Sent.", Token: "NO_REPLY"},
		code:                                       {Text: code},
	} {
		check.Equal(t, Parse(text), want, text)
	}
}

func TestNoPieceOfATagIsEverPreviewed(t *testing.T) {
	const whole = "[[reply_to_current]] one\nMEDIA:secret.png\ntwo [[audio_as_voice]]"
	for n := range len(whole) + 1 {
		if shown := Partial(whole[:n]); !strings.HasPrefix("one\ntwo", shown) {
			t.Errorf("%q shows as %q", whole[:n], shown)
		}
	}
}
