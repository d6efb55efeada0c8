package wire

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"io"
	"regexp"
	"strings"

	"chela/internal/core/llm"
)

// fragments tracks the pieces in which a call's arguments arrive. Most servers send only new text, but some resend
// everything so far each time, or repeat the whole at the end.
type fragments struct {
	last        string
	incremental bool // a piece did not begin with the one before it
}

func (f *fragments) add(piece string) {
	f.incremental = f.incremental || f.last != "{}" && !strings.HasPrefix(piece, f.last)
	f.last = piece
}

// join returns the single JSON object in body without any padding or repeats, or body unchanged if it has none.
func (f *fragments) join(body string, cut bool) string {
	if IsObject(body) {
		return body
	}
	earlier := strings.TrimPrefix(strings.TrimSpace(strings.TrimSuffix(body, f.last)), "{}")
	if !cut && IsObject(f.last) && (!f.incremental || strings.HasPrefix(f.last, earlier)) {
		return f.last
	}
	whole := ""
	values := json.NewDecoder(strings.NewReader(body))
	for {
		var value json.RawMessage
		switch err := values.Decode(&value); {
		case errors.Is(err, io.EOF):
			return cmp.Or(whole, "{}")
		case err != nil:
			return body
		case string(value) == "null", string(value) == `""`, value[0] == '{' && Arguments(value) == "{}":
		case value[0] == '{' && extends(Arguments(value), whole):
			whole = Arguments(value)
		default:
			return body
		}
	}
}

// extends reports whether an object has all the fields of an earlier one, in their order.
func extends(object, earlier string) bool {
	return earlier == "" || object == earlier || strings.HasPrefix(object, earlier[:len(earlier)-1]+",")
}

// completeCall gives a call its name and its arguments, or the reason why it cannot be run.
func (r *Reply) completeCall(b *llm.Block, part *Part, cut bool) {
	// A server that parses gpt-oss badly leaves tokens after the name.
	name, _, _ := strings.Cut(b.Name, "<|")
	b.Name = cmp.Or(strings.TrimSpace(name), sanitizeName(""))
	if b.Malformed != "" {
		b.Arguments = json.RawMessage("{}")
		return
	}
	text := part.Body()
	if joined := part.fragments.join(text, cut); joined != "{}" || !cut {
		text = joined
	}
	b.Arguments, b.Malformed = parseArguments(strings.ToValidUTF8(text, "\uFFFD"), cut)
	if r.req.Model.Compat.ToolCallArgumentsEncoding == "html-entities" {
		b.Arguments = withoutEntities(b.Arguments)
	}
}

// withoutEntities decodes only the entities that an HTML escaper writes. Calling html.UnescapeString on everything
// would also turn the "&copy=1" in a URL into a copyright sign.
func withoutEntities(arguments json.RawMessage) json.RawMessage {
	entity := regexp.MustCompile(`&(amp|lt|gt|quot|apos|#\d{1,7}|#[xX][[:xdigit:]]{1,6});`)
	return entity.ReplaceAllFunc(arguments, func(found []byte) []byte {
		quoted := new(JSON).String(html.UnescapeString(string(found))).Bytes()
		return quoted[1 : len(quoted)-1]
	})
}

// parseArguments never completes broken JSON: a write with half of its content would destroy a file.
func parseArguments(text string, cut bool) (arguments json.RawMessage, malformed string) {
	const cutOff = "The call was cut off before its arguments were complete, so it was not run. Send a smaller call, and split long content over several."
	none := json.RawMessage("{}")
	text = strings.TrimSpace(text)
	var inner string
	if strings.HasPrefix(text, `"`) && json.Unmarshal([]byte(text), &inner) == nil {
		text = inner // some servers encode the arguments twice
	}
	switch {
	case IsObject(text):
		return json.RawMessage(Arguments([]byte(text))), ""
	case cut:
		return none, cutOff
	case text == "" || text == "null":
		return none, ""
	}
	err := json.NewDecoder(strings.NewReader(text)).Decode(new(json.RawMessage))
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return none, cutOff
	}
	problem := "The arguments were not one JSON object"
	if err != nil {
		problem = fmt.Sprintf("The arguments were not valid JSON (%v)", err)
	}
	return none, problem + ", so the call was not run. Send it again with one JSON object as its arguments."
}
