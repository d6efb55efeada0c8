package fakemodel

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

func isIdentifier(s, others string) bool {
	return madeOf(s, alphanumeric+others, 64) && !strings.ContainsAny(s[:1], "0123456789-.:")
}

// readGemini holds every model to the rules of Gemini 3.
func readGemini(req *Request, fields map[string]gjson.Result) error {
	settings := fields["generationConfig"]
	thinking := settings.Get("thinkingConfig").Map()
	if err := cmp.Or(checkFields(fields, "contents systemInstruction tools generationConfig"),
		checkFields(settings.Map(), "maxOutputTokens thinkingConfig"), checkFields(thinking, "includeThoughts thinkingBudget thinkingLevel")); err != nil {
		return err
	}
	if level, ok := thinking["thinkingLevel"]; ok && (thinking["thinkingBudget"].Exists() || !slices.Contains([]string{"MINIMAL", "LOW", "MEDIUM", "HIGH"}, level.Str)) {
		return errors.New("thinkingLevel must be a known level, and cannot be set beside thinkingBudget")
	}
	declarations := fields["tools"].Get("0.functionDeclarations")
	for _, raw := range declarations.Array() {
		t := Tool{Name: raw.Get("name").Str, Description: raw.Get("description").Str, Schema: raw.Get("parametersJsonSchema").Raw}
		if !isIdentifier(t.Name, "_-.:") {
			return fmt.Errorf("invalid function name %q", t.Name)
		}
		if err := walkSchema(gjson.Parse(t.Schema), checkGeminiSchema); err != nil {
			return fmt.Errorf("the schema of %s: %w", t.Name, err)
		}
		req.Tools = append(req.Tools, t)
	}
	req.System = fields["systemInstruction"].Get("parts.0.text").Str
	var calls []Call // of the turn before
	previous := "model"
	for i, content := range fields["contents"].Array() {
		role := content.Get("role").Str
		if role != "user" && (role != "model" || previous == "model") {
			return fmt.Errorf("contents[%d]: a model turn must come immediately after a user turn or a function response turn", i)
		}
		read := readGeminiTurn
		if len(calls) > 0 {
			read = readGeminiResponses
		}
		if err := read(req, role, content.Get("parts").Array()); err != nil {
			return fmt.Errorf("contents[%d]: %w", i, err)
		}
		previous, calls = role, req.Messages[len(req.Messages)-1].Calls
	}
	return checkToolCount(declarations)
}

func checkGeminiSchema(schema gjson.Result) error {
	fields := schema.Map()
	for _, key := range []string{"$ref", "$defs", "$schema"} {
		if fields[key].Exists() {
			return fmt.Errorf("unknown name %q", key)
		}
	}
	properties := fields["properties"].Map()
	for _, name := range fields["required"].Array() {
		if !properties[name.Str].Exists() {
			return fmt.Errorf("required property %q is not defined", name.Str)
		}
	}
	for name := range properties {
		if !isIdentifier(name, "_") {
			return fmt.Errorf("invalid parameter name %q", name)
		}
	}
	return nil
}

func readGeminiResponses(req *Request, role string, parts []gjson.Result) error {
	calls := req.Messages[len(req.Messages)-1].Calls
	if role != "user" || len(parts) != len(calls) {
		return errors.New("the number of function response parts must equal the number of function call parts")
	}
	for _, part := range parts {
		f := part.Get("functionResponse").Map()
		if !f["response"].IsObject() || !slices.ContainsFunc(calls, func(c Call) bool { return c.ID == f["id"].Str && c.Name == f["name"].Str }) {
			return errors.New("a function response must be an object, with the name of its call")
		}
		failure := f["response"].Get("error")
		req.Messages = append(req.Messages, Message{
			Role: "tool", CallID: f["id"].Str, Text: cmp.Or(failure.Str, f["response"].Get("output").Str), IsError: failure.Exists(),
		})
	}
	return nil
}

func readGeminiTurn(req *Request, role string, parts []gjson.Result) error {
	m := Message{Role: strings.Replace(role, "model", "assistant", 1)}
	for _, raw := range parts {
		part := raw.Map()
		signature, call, image := part["thoughtSignature"].Str, part["functionCall"], part["inlineData"]
		signed := "text"
		switch {
		case call.Exists() && role == "model":
			if signed = "call"; len(m.Calls) == 0 && signature == "" {
				return errors.New("function call is missing a thought_signature")
			}
			if !isIdentifier(call.Get("name").Str, "_-.:") {
				return errors.New("invalid function name in a call")
			}
			m.Calls = append(m.Calls, Call{ID: call.Get("id").Str, Name: call.Get("name").Str, Args: call.Get("args").Raw})
		case image.Exists():
			mediaType := image.Get("mimeType").Str
			if _, err := checkImage(mediaType, image.Get("data").Str); err != nil || mediaType == "image/gif" {
				return cmp.Or(err, errors.New("unsupported MIME type: image/gif"))
			}
			m.Images++
		case part["text"].Str == "":
			return errors.New("a part must have data of a kind that is allowed here")
		case part["thought"].Bool():
			m.Thinking += part["text"].Str
		default:
			m.addText(part["text"].Str)
		}
		if signature != "" && signature != sign(*req, signed) && signature != "skip_thought_signature_validator" {
			return errors.New("corrupted thought signature")
		}
	}
	if len(parts) == 0 {
		return errors.New("parts must not be empty")
	}
	req.Messages = append(req.Messages, m)
	return nil
}

// parsedArguments is a call's arguments for an API that sends them as a value. Broken ones go as a string.
func parsedArguments(args string) any {
	if json.Valid([]byte(args)) {
		return json.RawMessage(args)
	}
	return args
}

// geminiEvents signs the first call, or else an empty text at the end, as Gemini 3 does.
func geminiEvents(req Request, reply Reply) [][]byte {
	var events [][]byte
	content := func(part object) object { return object{"content": object{"role": "model", "parts": []object{part}}} }
	send := func(part object) { events = append(events, event("", object{"candidates": []object{content(part)}})) }
	for _, piece := range pieces(reply.Thinking) {
		send(object{"text": piece, "thought": true})
	}
	for _, piece := range pieces(reply.Text) {
		send(object{"text": piece})
	}
	last := object{"text": "", "thoughtSignature": sign(req, "text")}
	for i, call := range reply.Calls {
		part := object{"functionCall": object{"id": call.ID, "name": call.Name, "args": parsedArguments(call.Args)}}
		if i == 0 {
			part["thoughtSignature"], last = sign(req, "call"), object{"text": ""}
		}
		send(part)
	}
	u, candidate := reply.Usage, content(last)
	reasons := map[Finish]Finish{Stop: "STOP", ToolUse: "STOP", Length: "MAX_TOKENS", Refusal: "SAFETY"}
	candidate["finishReason"] = cmp.Or(reasons[reply.Finish], reply.Finish)
	return append(events, event("", object{"candidates": []object{candidate}, "usageMetadata": object{
		"promptTokenCount": u.Prompt(), "cachedContentTokenCount": u.CacheRead,
		"candidatesTokenCount": u.Output - u.Output/2, "thoughtsTokenCount": u.Output / 2,
	}}))
}
