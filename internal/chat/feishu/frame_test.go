package feishu

import (
	"encoding/hex"
	"testing"

	"chela/internal/testkit/check"
)

// The maker's Go SDK, version 3.13.0, wrote these bytes.
const (
	sdkEvent = "08ac02108580808080808080800118f681801020012a0d0a047479706512056576656e742a080a0373756d12013132003a046a736f6e42077b2261223a317d4a046c6f6731"
	sdkPing  = "0800100018f681801020002a0c0a0474797065120470696e67" // without the empty optional fields at its end
)

func TestFramesAgreeWithTheSDK(t *testing.T) {
	check.Equal(t, hex.EncodeToString(pingFrame(33554678)), sdkPing)
	data, err := hex.DecodeString(sdkEvent)
	check.Must(t, err)
	f, err := parseFrame(data)
	check.Must(t, err)
	check.Equal(t, f.headers, map[string]string{"type": "event", "sum": "1"})
	check.Equal(t, string(f.payload), `{"a":1}`)

	answer, err := parseFrame(f.answer([]byte("ok"), 4))
	check.Must(t, err)
	check.Equal(t, answer.headers["biz_rt"]+" "+string(answer.payload), "4 ok")
	check.Contains(t, hex.EncodeToString(answer.envelope), sdkEvent[:44], "4a046c6f6731") // the ids that Feishu matches it by
}

func TestPiecesThatNeverEndAreRefused(t *testing.T) {
	var events assembler
	_, err := events.add(frame{headers: map[string]string{"sum": "2", "seq": "2"}})
	check.ErrorContains(t, err, "do not fit")
	_, err = events.add(frame{headers: map[string]string{"sum": "2", "seq": "0"}, payload: make([]byte, maxPendingBytes+1)})
	check.ErrorContains(t, err, "do not fit")
}

func FuzzFrame(f *testing.F) {
	data, _ := hex.DecodeString(sdkEvent)
	f.Add(data)
	f.Fuzz(func(t *testing.T, data []byte) {
		parsed, err := parseFrame(data)
		if err != nil {
			return
		}
		answer, err := parseFrame(parsed.answer([]byte("ok"), 0))
		check.Must(t, err)
		check.Equal(t, string(answer.payload), "ok")
	})
}

func FuzzContent(f *testing.F) {
	f.Add("post", `{"zh_cn":{"title":"a","content":[[{"tag":"img","image_key":"k"},{"tag":"at","user_id":"@_user_1"}]]}}`)
	f.Add("interactive", `{"body":{"elements":[{"content":"a"}]}}`)
	f.Fuzz(func(t *testing.T, kind, content string) {
		m := message{Type: kind, Mentions: []mention{{Key: "@_user_1", Name: "a"}}}
		m.Body.Content = content
		text, files := contentOf(m, func(string) bool { return false })
		if len(text) > 8*(len(kind)+len(content))+100 || len(files) > len(content) {
			t.Errorf("%d bytes became %d, and %d files", len(content), len(text), len(files))
		}
	})
}
