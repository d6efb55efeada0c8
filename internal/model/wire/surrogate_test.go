package wire

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/tidwall/gjson"
)

func FuzzTextSurvivesBeingCutBetweenAnyTwoUnits(f *testing.F) {
	f.Add("a🙂🙃\\ud83d\"🙂", uint8(0))
	f.Add("🙂🙃🙂x🙃", uint8(2))
	f.Fuzz(func(t *testing.T, text string, size uint8) {
		var halves surrogates
		var first, second strings.Builder
		for piece := range slices.Chunk(utf16.Encode([]rune(text)), int(size)+1) {
			var escaped strings.Builder
			for _, unit := range piece {
				fmt.Fprintf(&escaped, `\u%04X`, unit)
			}
			event := halves.rejoin(fmt.Sprintf(`{"a":"%s","note":"\\ud83d","b":"%[1]s"}`, escaped.String()))
			if !json.Valid([]byte(event)) || gjson.Get(event, "note").Str != `\ud83d` {
				t.Fatalf("damaged: %s", event)
			}
			first.WriteString(gjson.Get(event, "a").Str)
			second.WriteString(gjson.Get(event, "b").Str)
		}
		if want := string([]rune(text)); first.String() != want || second.String() != want {
			t.Errorf("got %q and %q, want %q", first.String(), second.String(), want)
		}
	})
}
