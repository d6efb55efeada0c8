package protocol

import (
	"encoding/json"
	"testing"

	"chela/internal/core/work"
)

func TestPayloadsHoldNoReplyTags(t *testing.T) {
	for text, want := range map[string]string{
		"":                               `[]`,
		"[[ reply_to_current ]] Hi":      `[{"text":"Hi","mediaUrl":null}]`,
		"Two:\nMEDIA:a.png\nMEDIA:b.png": `[{"text":"Two:","mediaUrl":"a.png"},{"text":"","mediaUrl":"b.png"}]`,
	} {
		if got, _ := json.Marshal(ResultOf(work.Outcome{Reply: text}).Payloads); string(got) != want {
			t.Errorf("%q gave %s", text, got)
		}
	}
}
