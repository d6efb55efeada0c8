package wire

import (
	"strings"
	"testing"
)

func splitInPieces(in string, size int) (text, thinking string) {
	s := splitter{
		text:     func(piece string) { text += piece },
		thinking: func(piece string) { thinking += piece },
		recant:   func() { text, thinking = "", text },
	}
	for ; len(in) > size; in = in[size:] {
		s.write(in[:size])
	}
	s.write(in)
	s.flush()
	return text, thinking
}

type tagCase struct{ in, text, thinking string }

func tagCases() []tagCase {
	cases := []tagCase{
		{"<think>a</think>b", "b", "a"},
		{" \n<thinking>\na `</thinking>\n\nb", "b", "a `"},
		{"<think></think>\n\nb", "b", ""},
		{"<think>a < b <thi", "", "a < b <thi"},
		{"<think>a</think></think>b", "b", "a"},
		{"One. <think>a</think>Two.\n<think>b", "One. Two.\n", "ab"},
		{"Sure, <think>a</think>here it is: <think>\nb", "Sure, here it is: ", "ab"},
		{"好。<think>想</think>是", "好。是", "想"},
		{"```\nx\n```\n<think>a</think>b", "```\nx\n```\nb", "a"},
		{"so it is 4</think>Four.", "Four.", "so it is 4"},
		{"so it is 4 </think>\n\nFour.", "Four.", "so it is 4 "},
		{"</think>Four.", "Four.", ""},
		{"<think>a</think>End with\n</think>", "End with\n</think>", "a"},
	}
	for _, literal := range []string{
		"Use `<think>` and `</think>`.",
		"``a ` b. <think>c``",
		"```xml\n<think>a</think>\n```",
		"````\n```\n<think>a</think>\n````",
		"~~~\n</think>\n~~~",
		"Models put reasoning between <think> and </think>\ntags.",
		"It writes <think>...</think> first.",
		"使用<think>标签。",
		"Tags:\n<think> opens one.",
		"The </think> tag closes it, as in \"</think>\".",
		"  indented, and 1 < 2 <thinker> <thin",
	} {
		cases = append(cases, tagCase{literal, literal, ""})
	}
	return cases
}

func TestSplitterAtEveryPieceSize(t *testing.T) {
	for _, c := range tagCases() {
		for size := 1; size <= len(c.in); size++ {
			if text, thinking := splitInPieces(c.in, size); text != c.text || thinking != c.thinking {
				t.Errorf("%q in pieces of %d: text %q, thinking %q", c.in, size, text, thinking)
				break
			}
		}
	}
}

func FuzzSplitter(f *testing.F) {
	for _, c := range tagCases() {
		f.Add(c.in, uint8(0))
	}
	f.Fuzz(func(t *testing.T, in string, size uint8) {
		text, thinking := splitInPieces(in, len(in))
		if gotText, gotThinking := splitInPieces(in, int(size)+1); gotText != text || gotThinking != thinking {
			t.Errorf("whole: %q, %q; in pieces: %q, %q", text, thinking, gotText, gotThinking)
		}
		if !strings.Contains(in, "think") && strings.TrimSpace(in) != "" && text != in {
			t.Errorf("text without tags became %q", text)
		}
	})
}
