package tui

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"chela/internal/core/llm"
	"chela/internal/core/tool"
)

func TestAnyCallAndResultMakeACard(t *testing.T) {
	pieces := []string{"\n", "\n", "\r\n", " ", "\t", "[", "[exit code 0]", "a", "汉", "👩‍👩‍👧", "\u0301", "\u200d", "\xff", "\x00", "\x1b[2J", strings.Repeat("word ", 30)}
	random := rand.New(rand.NewPCG(7, 8))
	anything := func() (text string) {
		for range random.IntN(12) {
			text += pieces[random.IntN(len(pieces))]
		}
		return text
	}
	for range 3000 {
		arguments, _ := json.Marshal(map[string]string{"path": anything(), "content": anything(), "oldText": anything(), "newText": anything()})
		if random.IntN(8) == 0 { // as a model that was cut off leaves them
			arguments = arguments[:random.IntN(len(arguments))]
		}
		k := newCard(tool.Call{Name: []string{"exec", "read", "write", "edit"}[random.IntN(4)], Arguments: arguments})
		k.result = tool.Result{Content: []llm.Block{llm.Text(anything()), {Type: llm.ImageBlock}}[:random.IntN(3)], IsError: random.IntN(2) == 0}
		k.result.Details, _ = json.Marshal(map[string]any{"diffs": []map[string]string{{"path": anything(), "hunks": anything()}, {"leftOut": anything()}}[:random.IntN(3)]})
		lines, _ := canvas{width: random.IntN(40)}.card(k, random.IntN(2) == 0)
		for _, line := range lines {
			if !utf8.ValidString(line) || strings.ContainsAny(line, "\x00\r\n") || strings.Contains(line, "\x1b[2J") {
				t.Fatalf("%s with %+v has the line %q", arguments, k.result, line)
			}
		}
	}
}
