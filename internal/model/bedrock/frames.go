package bedrock

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"github.com/aws/smithy-go/eventstream"
	"github.com/tidwall/gjson"

	"chela/internal/model/wire"
)

// maxFrame is above the largest message that AWS's event streams allow.
const maxFrame = 32 << 20

// unframe turns each message of an AWS event stream into a server-sent event of the form {"TYPE": PAYLOAD}. Text,
// such as a proxy's page, is passed on so that the error can quote it.
func unframe(body io.Reader) io.Reader {
	from := bufio.NewReader(body)
	if first, _ := from.Peek(1); len(first) == 1 && first[0] >= maxFrame>>24 { // A frame begins with its length.
		return from
	}
	return &frames{from: from, decoder: eventstream.NewDecoder()}
}

type frames struct {
	from    *bufio.Reader
	decoder *eventstream.Decoder
	event   bytes.Buffer
}

func (f *frames) Read(p []byte) (int, error) {
	if f.event.Len() == 0 {
		if _, err := f.from.Peek(1); err != nil {
			return 0, err
		}
		message, err := f.decoder.Decode(io.LimitReader(f.from, maxFrame), nil)
		if errors.Is(err, io.EOF) {
			return 0, io.ErrUnexpectedEOF
		} else if err != nil {
			return 0, err
		}
		f.event.WriteString("data: ")
		if err := json.Compact(&f.event, asJSON(message)); err != nil {
			f.event.Reset()
			return 0, errors.New("an event is not JSON")
		}
		f.event.WriteString("\n\n")
	}
	return f.event.Read(p)
}

// asJSON gives an exception the shape and the status that it would have had before the stream began.
func asJSON(message eventstream.Message) []byte {
	header := func(name string) string {
		text, _ := message.Headers.Get(name).(eventstream.StringValue)
		return string(text)
	}
	var j wire.JSON
	if header(":message-type") == "event" {
		return j.Raw("{").String(header(":event-type")).Raw(":").Raw(string(message.Payload)).Raw("}").Bytes()
	}
	kind := cmp.Or(header(":exception-type"), header(":error-code"))
	statuses := map[string]int{"validationException": http.StatusBadRequest, "throttlingException": http.StatusTooManyRequests}
	j.Raw(`{"error":{"type":`).String(kind).Raw(`,"code":`).Int(cmp.Or(statuses[kind], http.StatusInternalServerError))
	return j.Raw(`,"message":`).String(cmp.Or(gjson.GetBytes(message.Payload, "message").Str, header(":error-message"), kind)).Raw("}}").Bytes()
}
