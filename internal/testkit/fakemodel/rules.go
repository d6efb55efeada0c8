package fakemodel

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"image"
	_ "image/gif" // three of the formats that providers take
	_ "image/jpeg"
	_ "image/png"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	_ "golang.org/x/image/webp" // the fourth format
)

const alphanumeric = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

func madeOf(s, allowed string, maxLength int) bool {
	return s != "" && len(s) <= maxLength && strings.Trim(s, allowed) == ""
}

func isName(s string) bool { return madeOf(s, alphanumeric+"_-", 64) }

func checkFields(fields map[string]gjson.Result, known string) error {
	names := strings.Fields(known)
	for name := range fields {
		if !slices.Contains(names, name) {
			return fmt.Errorf("unrecognized request argument supplied: %s", name)
		}
	}
	return nil
}

func checkToolCount(tools gjson.Result) error {
	if n := tools.Get("#").Int(); tools.Exists() && (n == 0 || n > 128) {
		return errors.New("tools must hold 1 to 128 items")
	}
	return nil
}

func checkTools(tools []Tool) error {
	seen := map[string]bool{}
	for _, t := range tools {
		if !isName(t.Name) || seen[t.Name] {
			return fmt.Errorf("tool name %q must be unique and match [a-zA-Z0-9_-]{1,64}", t.Name)
		}
		seen[t.Name] = true
		root := gjson.Parse(t.Schema)
		if root.Get("type").Str != "object" || !root.Get("properties").IsObject() {
			return fmt.Errorf("the schema of %s must have type object and properties", t.Name)
		}
		if root.Get("oneOf").Exists() || root.Get("anyOf").Exists() || root.Get("allOf").Exists() {
			return fmt.Errorf("the schema of %s has oneOf, allOf or anyOf at the top level", t.Name)
		}
		if err := walkSchema(root, checkSchema); err != nil {
			return fmt.Errorf("the schema of %s: %w", t.Name, err)
		}
	}
	return nil
}

// walkSchema calls check on a schema and on every schema nested in it, and returns the first error.
func walkSchema(schema gjson.Result, check func(gjson.Result) error) error {
	fields := schema.Map()
	inner := slices.Concat(slices.Collect(maps.Values(fields["properties"].Map())),
		fields["items"].Array(), fields["anyOf"].Array(), fields["oneOf"].Array(), fields["allOf"].Array())
	if values := fields["additionalProperties"]; values.IsObject() {
		inner = append(inner, values)
	}
	err := check(schema)
	for _, nested := range inner {
		err = cmp.Or(err, walkSchema(nested, check))
	}
	return err
}

func checkSchema(schema gjson.Result) error {
	fields := schema.Map()
	if !schema.IsObject() || fields["required"].IsBool() {
		return fmt.Errorf("%s is not a valid schema", schema.Raw)
	}
	if fields["type"].Str == "array" && !fields["items"].Exists() {
		return errors.New("array schema missing items")
	}
	for name := range fields["properties"].Map() {
		if !madeOf(name, alphanumeric+"_.-", 64) {
			return fmt.Errorf("property key %q must match [a-zA-Z0-9_.-]{1,64}", name)
		}
	}
	return nil
}

// checkDialect applies the rules for schemas that only some services have.
func (s *Server) checkDialect(req Request) error {
	check := func(schema gjson.Result) error {
		fields := schema.Map()
		properties, pattern := fields["properties"].Map(), fields["pattern"].Str
		undescribed := func(name gjson.Result) bool { return !properties[name.Str].Exists() }
		switch {
		case (req.API == OpenAI || req.API == Responses) && slices.ContainsFunc([]string{"(?=", "(?!", "(?<", `\p{`}, func(part string) bool { return strings.Contains(pattern, part) }):
			return fmt.Errorf("invalid schema for function: %q is not a 'regex'", pattern)
		case !s.has(Moonshot):
		case fields["type"].Exists() == fields["anyOf"].Exists():
			return fmt.Errorf("not a valid moonshot flavored json schema: %s must have either type or anyOf", schema.Raw)
		case slices.ContainsFunc(fields["required"].Array(), undescribed):
			return fmt.Errorf("not a valid moonshot flavored json schema: %s requires a property that it does not define", schema.Raw)
		}
		return nil
	}
	var err error
	for _, t := range req.Tools {
		err = cmp.Or(err, walkSchema(gjson.Parse(t.Schema), check))
	}
	return err
}

// checkPairing demands one result for each call, straight after it, and no other results.
func checkPairing(messages []Message) error {
	var waiting []string
	for _, m := range append(slices.Clip(messages), Message{}) {
		if m.Role == "tool" {
			i := slices.Index(waiting, m.CallID)
			if i < 0 {
				return fmt.Errorf("unexpected tool result: %q answers no open call", m.CallID)
			}
			waiting = slices.Delete(waiting, i, i+1)
			continue
		}
		if len(waiting) > 0 {
			return fmt.Errorf("tool calls %q were found without results straight after", waiting)
		}
		for _, call := range m.Calls {
			switch {
			case slices.Contains(waiting, call.ID):
				return fmt.Errorf("call id %q is used twice in a message", call.ID)
			case !isName(call.Name):
				return fmt.Errorf("the name %q of a call must match [a-zA-Z0-9_-]{1,64}", call.Name)
			case !gjson.Valid(call.Args) || !gjson.Parse(call.Args).IsObject():
				return fmt.Errorf("the arguments of call %q must be a JSON object", call.ID)
			}
			waiting = append(waiting, call.ID)
		}
	}
	return nil
}

// checkImage validates an image and returns the length in pixels of its longer side. An empty media
// type accepts any format.
func checkImage(mediaType, data string) (int, error) {
	if len(data) > 5<<20 {
		return 0, errors.New("image exceeds 5 MB maximum")
	}
	raw, err := base64.StdEncoding.DecodeString(data)
	if err != nil {
		return 0, errors.New("image data is not valid base64")
	}
	config, format, err := image.DecodeConfig(bytes.NewReader(raw))
	if err != nil {
		return 0, errors.New("could not process image")
	}
	if mediaType != "" && mediaType != "image/"+format {
		return 0, fmt.Errorf("image does not match the provided media type %s", mediaType)
	}
	side := max(config.Width, config.Height)
	if side > 8000 {
		return 0, errors.New("image dimensions exceed max allowed size: 8000 pixels")
	}
	return side, nil
}
