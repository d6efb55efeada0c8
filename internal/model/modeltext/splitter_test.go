package modeltext

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"chela/internal/core/llm"
)

// parts is what a text was split into. A call reads "name arguments", or "name?" if it is asked for again.
type parts struct {
	text, thinking string
	calls          []string
}

func testTools() []llm.ToolSpec {
	schema := json.RawMessage(`{"properties":{"path":{"type":"string"},"content":{"type":"string"},"limit":{"type":"integer"},"all":{"type":"boolean"},"edits":{"type":"array"}}}`)
	return []llm.ToolSpec{{Name: "exec", Schema: schema}, {Name: "read", Schema: schema}, {Name: "write", Schema: schema}}
}

func splitInPieces(s *Splitter, in string, size int) (p parts) {
	var text, thinking strings.Builder
	s.Text = func(piece string) { text.WriteString(piece) }
	s.Thinking = func(piece string) { thinking.WriteString(piece) }
	s.WasReasoning = func() {
		thinking.WriteString(text.String())
		text.Reset()
	}
	s.Call = func(c Call) {
		if c.Problem != "" {
			p.calls = append(p.calls, c.Name+"?")
		} else {
			p.calls = append(p.calls, c.Name+" "+c.Arguments)
		}
	}
	for ; len(in) > size; in = in[size:] {
		s.Write(in[:size])
	}
	s.Write(in)
	s.Flush()
	p.text, p.thinking = text.String(), thinking.String()
	return p
}

func split(in string, size int) parts {
	return splitInPieces(&Splitter{Tools: testTools(), Harmony: true}, in, size)
}

func expect(t *testing.T, in string, want parts) {
	t.Helper()
	for size := len(in); size > 0; size-- {
		if got := split(in, size); !reflect.DeepEqual(got, want) {
			t.Errorf("%q in pieces of %d:\n got %q\nwant %q", in, size, got, want)
			return
		}
	}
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
		{"<think>a</think>Four.</think>", "Four.", "a"},
		{"< Think >a</think\nb", "b", "a"},
		{"Before <think>secret</think> after", "Before  after", "secret"},
		{"<thought>a</thought>b", "b", "a"},
		{"<seed:think>a</seed:think>b", "b", "a"},
		{"[THINK]a[/THINK]b", "b", "a"},
		{"◁think▷a◁/think▷b", "b", "a"},
		{"<|START_THINKING|>a<|END_THINKING|><|START_RESPONSE|>b<|END_RESPONSE|>", "b", "a"},
		{"<|channel>thought\nA musing.<channel|>It is four.<turn|>", "It is four.", "A musing."},
		{"<|channel>thought\n<channel|>Four.", "Four.", ""},
		{"<|channel>thought\nnever closed", "", "never closed"},
		{"thought\nA musing.<channel|>Four.", "Four.", "thought\nA musing."},
		{"<|channel|>analysis<|message|>a<|end|><|start|>assistant<|channel|>final<|message|>b<|return|>", "b", "a"},
		{"Hm.<|end|><|start|>assistant<|channel|>final<|message|>b", "b", "Hm."},
		{"analysisThey ask.assistantfinalFour.", "Four.", "They ask."},
		{"<think>a</think><final>b</final>", "b", "a"},
		{"Four.<|im_end|>\n", "Four.", ""},
		{"Four <|eot_id|>", "Four ", ""},
		{"四<｜end▁of▁sentence｜>", "四", ""},
		{"Four.<end_of_turn>\n<eos>", "Four.", ""},
		{"<tool_call>[]</tool_call>\nFour.", "Four.", ""},
		{"Four.</s>", "Four.", ""},
		{"Four.<unused24><unused24>", "Four.", ""},
		{"<final>Four.</final", "Four.", ""},
		{"Four.[e~[", "Four.", ""},
		{"Four.<|im_en", "Four.", ""},
		{"```\nx<|im_end|>", "```\nx", ""},
		{"<|im_start|>assistant\nFour.", "Four.", ""},
		{"<start_of_turn>model\nFour.", "Four.", ""},
		{"It is <|begin_of_box|>4<|end_of_box|>.", "It is 4.", ""},
		{"答案是<|begin_of_box|>4<|end_of_box|>。", "答案是4。", ""},
		{"Four.<|im_end|>\n<|im_start|>user\nThanks!<|im_end|>", "Four.", ""},
		{"Four.\n</tool_call>", "Four.\n", ""},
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
		"Some models open with <think> and then reason.",
		"It wraps them as <think>reasoning</think> before it answers.",
		"Ein Modell schreibt <think>und denkt dann nach.",
		"<think> is the tag that opens reasoning.",
		"ChatML ends a turn with <|im_end|>, and Gemma with <end_of_turn>",
		"Stops:\n- <|im_end|>\n- <|eot_id|>",
		"Gemma opens with <|channel>thought and closes with <channel|>.",
		"The token \"<|im_end|>\" ends it.",
		"使用<|im_end|>标记结束。",
		"1. ```text\n<|im_end|>\n```",
		"<s>old</s>",
		"a <|> b, x <| f, [1] and [think]",
		"<function>main</function>",
		"  indented, and 1 < 2 <thinker> <thin",
	} {
		cases = append(cases, tagCase{literal, literal, ""})
	}
	return cases
}

func TestMarkersAtEveryPieceSize(t *testing.T) {
	for _, c := range tagCases() {
		expect(t, c.in, parts{text: c.text, thinking: c.thinking})
	}
}

func FuzzSplitter(f *testing.F) {
	for _, c := range tagCases() {
		f.Add(c.in, uint8(0))
	}
	for _, in := range shapesOfOneCall() {
		f.Add(in, uint8(2))
	}
	f.Fuzz(func(t *testing.T, in string, size uint8) {
		in = strings.ToValidUTF8(in, "?") // as JSON delivers it
		whole := split(in, len(in))
		if got := split(in, int(size)+1); !reflect.DeepEqual(got, whole) {
			t.Errorf("whole: %q; in pieces: %q", whole, got)
		}
		plain := !strings.ContainsAny(in, "<[{(◁=`") && !containsAny(strings.ToLower(in), "analysis", "action:")
		if plain && strings.TrimSpace(in) != "" && whole.text != in {
			t.Errorf("text without markers became %q", whole.text)
		}
	})
}

// The rate must be about the same for each size.
func BenchmarkHostileText(b *testing.B) {
	for _, unit := range []string{"word ", "<", "[", "{", "read {\n", " ", "<tool_call>", "<|a|>", "{\"name\":\"read\"}\n", "</parameter> ", "a <think> ", "<function=read></function>"} {
		for name, size := range map[string]int{"64K": 64 << 10, "1M": 1 << 20} {
			in := strings.Repeat(unit, size/len(unit))
			b.Run(unit+name, func(b *testing.B) {
				b.SetBytes(int64(len(in)))
				for b.Loop() {
					split(in, 16)
					split("<function=write><parameter=content>"+in, 16)
				}
			})
		}
	}
}
