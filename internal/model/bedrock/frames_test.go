package bedrock

import (
	"bytes"
	"errors"
	"testing"

	"github.com/aws/smithy-go/eventstream"

	"chela/internal/core/llm"
	"chela/internal/model/wire"
	"chela/internal/testkit/check"
)

func framed(t testing.TB, messageType, kind, payload string) []byte {
	message := eventstream.Message{Payload: []byte(payload)}
	message.Headers.Set(":message-type", eventstream.StringValue(messageType))
	message.Headers.Set(":"+messageType+"-type", eventstream.StringValue(kind))
	var out bytes.Buffer
	check.Must(t, eventstream.NewEncoder().Encode(&out, message))
	return out.Bytes()
}

func read(stream []byte) error {
	return wire.Read(bytes.NewReader(stream), Protocol, wire.NewReply(llm.Request{}, nil), func() {})
}

func TestAnExceptionInTheStreamKeepsItsKind(t *testing.T) {
	for exception, want := range map[string]llm.ErrorKind{"throttlingException": llm.RateLimit, "validationException": llm.Invalid, "serviceUnavailableException": llm.Transient} {
		e, _ := errors.AsType[*llm.Error](read(framed(t, "exception", exception, `{"message":"no"}`)))
		check.Equal(t, []any{e.Kind, e.Message}, []any{want, "no"}, exception)
	}
}

func TestADamagedFrameIsNotTakenForAReply(t *testing.T) {
	whole := framed(t, "event", "messageStop", "{\n\"stopReason\":\"end_turn\"}")
	check.Must(t, read(whole))
	check.ErrorContains(t, read(whole[:len(whole)-4]), "broke")
	check.ErrorContains(t, read(bytes.Replace(whole, []byte("end"), []byte("and"), 1)), "checksum")
}

func FuzzEvent(f *testing.F) {
	f.Add("contentBlockDelta", `{"delta":{"reasoningContent":{"text":"a"}}}`)
	f.Add("metadata", `{"usage":`)
	f.Fuzz(func(t *testing.T, kind, payload string) {
		if len(kind) < 100 && read(framed(t, "event", kind, payload)) == nil && kind != "messageStop" {
			t.Errorf("the event %q ended a reply", kind)
		}
	})
}
