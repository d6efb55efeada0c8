package wire

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
)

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
