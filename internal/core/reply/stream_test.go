package reply

import (
	"strings"
	"testing"

	"chela/internal/base/texts"
	"chela/internal/testkit/check"
)

func inPieces(text string, size int) string {
	var s Stream
	var shown strings.Builder
	for at := 0; at < len(text); at += size {
		shown.WriteString(s.Add(text[at:min(at+size, len(text))]))
	}
	return strings.TrimSpace(shown.String() + s.Flush())
}

func expectShown(t *testing.T, text, want string) {
	t.Helper()
	for size := len(text); size > 0; size-- {
		if got := inPieces(text, size); got != want {
			t.Errorf("%q in pieces of %d: got %q, want %q", text, size, got, want)
			return
		}
	}
}

// marked maps texts with markers to what a person sees of them.
func marked() map[string]string {
	return map[string]string{
		"[[reply_to_current]] Hello":                     "Hello",
		"[[reply_to_current] Hello":                      "Hello",
		"[reply_to_current] Hello":                       "Hello",
		"[[reply_to_current Hello":                       "Hello",
		"[[reply_to_current}} Hello":                     "Hello",
		"[[reply_to_current]]Hello[[/reply_to_current]]": "Hello",
		"[[reply_to:]] Hello":                            "Hello",
		"[[reply_to:123 Hello":                           "Hello",
		"[[reply_to: 123]\nHello":                        "Hello",
		"[[reply_to:<id>]] Hello":                        "Hello",
		"[[replyTo:123]] Hello":                          "Hello",
		"[[reply_to_message_id: 12]] Hello":              "Hello",
		"**[[reply_to_current]]** Hello":                 "Hello",
		"Hello [[reply_to_cur":                           "Hello",
		"[[audio_as_voice]][[reply_to_current]] 你好":      "你好",
		"x [[ reply_to: 7 ]] y[[audio_as_voice]] z":      "x y z",
		"Plan A [[reply_to_current]]":                    "Plan A",
		"Come on in [[reply_to_current]]":                "Come on in",
		"```\ncode\n```\n[[reply_to_current]]gone":       "```\ncode\n```\ngone",
		"NO_REPLY":                         "",
		" **no_reply**.\n":                 "",
		"`NO_REPLY`":                       "",
		"```\nNO_REPLY\n```":               "",
		`{"action": "NO_REPLY"}`:           "",
		`NO\_REPLY`:                        "",
		"NO_REPLYNO_REPLY":                 "",
		"NO_REPLY NO_REPLY":                "",
		"NO_RE":                            "",
		"[[reply_to_current]] NO_REPLY":    "",
		"HEARTBEAT_OK":                     "",
		"HEARTBEAT_OK 👍":                   "👍",
		"Done.\n\nNO_REPLY":                "Done.",
		"Done. NO_REPLY":                   "Done.",
		"Done.NO_REPLY":                    "Done.",
		"Done NO_REPLY":                    "Done",
		"Done. (NO_REPLY)":                 "Done.",
		"好的。NO_REPLY":                      "好的。",
		"好的NO_REPLY":                       "好的",
		"NO_REPLY\nDone.":                  "Done.",
		"NO_REPLYThe file is saved.":       "The file is saved.",
		"NO_REPLY 已保存。":                    "已保存。",
		"HEARTBEAT_OK - nothing is due":    "nothing is due",
		"One.\n**HEARTBEAT_OK**\nTwo.":     "One.\nTwo.",
		"Here.\nMEDIA:a.png\nBye.":         "Here.\nFile: `a.png`\nBye.",
		"Here: MEDIA:/tmp/a.png":           "Here: File: `/tmp/a.png`",
		"Here it is MEDIA:/tmp/a.png":      "Here it is File: `/tmp/a.png`",
		"- **MEDIA:** `a.png`":             "- File: `a.png`",
		"Here.\n[MEDIA:a.png]":             "Here.\nFile: `a.png`",
		"Here.\nMEDIA:":                    "Here.",
		"[Thu 2026-12-31 09:15 UTC] Hello": "Hello",
		"It says:\n" + texts.Untrusted("the web", "Rain"): "It says:\nRain",
	}
}

func TestMarkersAreTakenOutWellFormedOrNot(t *testing.T) {
	for text, want := range marked() {
		expectShown(t, text, want)
	}
}

func TestTextAboutMarkersStays(t *testing.T) {
	for _, text := range []string{
		"No", "No reply", "NO", "No reply came.", "m[[1]] and [x] [[", "[[wiki]] and [[Reply times]]", "if [[ -f x ]]", "[reply_to](https://example.com)",
		"`[[reply_to_current]]` quotes.", "Use [[reply_to_current]] to quote.", "Code:\n```\n[[reply_to_current]]\nNO_REPLY\nMEDIA:a.png\n```",
		"NO_REPLY means silence.", "To stay silent I answer with NO_REPLY", `The token is "NO_REPLY".`, "Set NO_REPLY_TO first.", "Set EMAIL_NO_REPLY",
		"Write to no_reply@example.com", "Tokens:\n- NO_REPLY\n- HEARTBEAT_OK", "SOCIAL MEDIA: a plan", "Media: three articles", "A line MEDIA:path attaches a file.",
		"MEDIA: The press was kind to us", "NO_REPLY 表示不回复。", "**Bold** and _slanted_",
	} {
		expectShown(t, text, text)
	}
}

func TestUnwrappedKeepsWhatTheStrangerWrote(t *testing.T) {
	const page = "Rain\n\nNO_REPLY"
	check.Equal(t, Unwrapped("Untrusted web content follows, up to the end marker.\n"+texts.Untrusted("the web", page)), page)
}

func FuzzStream(f *testing.F) {
	for text := range marked() {
		f.Add(text, uint8(0))
	}
	f.Fuzz(func(t *testing.T, text string, size uint8) {
		text = strings.ToValidUTF8(text, "?") // as JSON delivers it
		whole := Shown(text)
		if got := inPieces(text, int(size)+1); got != whole {
			t.Errorf("whole: %q; in pieces: %q", whole, got)
		}
		upper := strings.ToUpper(text)
		plain := !strings.ContainsAny(text, "[<") && !strings.Contains(upper, "NO") && !strings.Contains(upper, "HEARTBEAT") &&
			!strings.Contains(text, "MEDIA") && !strings.Contains(text, "Untrusted")
		if plain && whole != strings.TrimSpace(text) {
			t.Errorf("text without markers became %q", whole)
		}
	})
}
