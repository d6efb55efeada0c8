package toolpool

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"chela/internal/base/texts"
	"chela/internal/core/llm"
)

const maxProblems = 8

// checkArguments returns arguments that fit the tool's schema.
func checkArguments(spec llm.ToolSpec, raw json.RawMessage) (json.RawMessage, error) {
	value, err := decode(cmp.Or(strings.TrimSpace(string(raw)), "{}"))
	if text, ok := value.(string); ok {
		value, err = decode(cmp.Or(strings.TrimSpace(text), "{}"))
	}
	args, ok := value.(map[string]any)
	if err != nil || (!ok && value != nil) {
		return nil, errors.New("the arguments must be one complete JSON object; send the call again")
	}
	if args == nil {
		args = map[string]any{}
	}
	var schema jsonschema.Schema
	if json.Unmarshal(spec.Schema, &schema) != nil {
		schema = jsonschema.Schema{} // a tool with a schema that cannot be read checks its own input
	}
	if err := dropOpenClawArguments(spec.Name, &schema, args); err != nil {
		return nil, err
	}
	var c checker
	c.object(&schema, args, "")
	if len(c.problems) > 0 {
		return nil, fmt.Errorf("%s. Correct the call and send it again", strings.Join(c.problems, "; "))
	}
	if raw, err = json.Marshal(args); err != nil {
		return nil, err
	}
	return raw, validate(&schema, raw)
}

// decode keeps numbers as they were written, so that long ids survive.
func decode(text string) (value any, err error) {
	if !json.Valid([]byte(text)) {
		return nil, errors.New("not JSON")
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	err = decoder.Decode(&value)
	return value, err
}

// validate checks the arguments against the whole schema. The checker has already reported the common mistakes in
// plainer words.
func validate(schema *jsonschema.Schema, raw json.RawMessage) error {
	schema.Schema = "" // the validator refuses older drafts by name, though their common keywords are the same
	resolved, err := schema.Resolve(nil)
	if err != nil {
		return nil //nolint:nilerr // the fault is in the schema, so the tool checks its own input
	}
	var plain any
	if err = json.Unmarshal(raw, &plain); err == nil {
		err = resolved.Validate(plain)
	}
	if err != nil {
		words := strings.NewReplacer("validating root: ", "", "validating /properties/", "", "/properties/", ".", "/1 ", " ")
		return errors.New(words.Replace(err.Error()) + ". Correct the call and send it again")
	}
	return nil
}

// checker corrects the mistakes in arguments that have only one possible meaning, and collects the others for the
// model.
type checker struct{ problems []string }

func (c *checker) fail(format string, args ...any) {
	if len(c.problems) < maxProblems {
		c.problems = append(c.problems, fmt.Sprintf(format, args...))
	}
}

func (c *checker) value(schema *jsonschema.Schema, value any, at string) any {
	if schema == nil {
		return value
	}
	value, ok := coerce(schema.Type, value)
	if !ok {
		c.fail("%q must be of type %s", at, schema.Type)
		return value
	}
	switch v := value.(type) {
	case map[string]any:
		c.object(schema, v, at+".")
	case []any:
		for i := range v {
			v[i] = c.value(schema.Items, v[i], fmt.Sprintf("%s[%d]", at, i))
		}
	case string:
		if len(schema.Enum) == 0 || slices.Contains(schema.Enum, value) {
			break
		}
		for _, choice := range schema.Enum {
			if name, ok := choice.(string); ok && fold(name) == fold(v) {
				return name
			}
		}
		c.fail("%q must be one of %v", at, schema.Enum)
	}
	return value
}

func (c *checker) object(schema *jsonschema.Schema, object map[string]any, prefix string) {
	if closed(schema) {
		rename(schema, object)
		wrapLoneItem(schema, object)
	}
	for _, key := range slices.Sorted(maps.Keys(object)) {
		property, known := schema.Properties[key]
		switch {
		case object[key] == nil && !nullable(schema, key):
			delete(object, key)
		case known:
			object[key] = c.value(property, object[key], prefix+key)
		case closed(schema):
			names := slices.Sorted(maps.Keys(schema.Properties))
			hint := ""
			if near := texts.Nearest(key, names); near != "" {
				hint = "did you mean " + near + "? "
			}
			c.fail("there is no parameter %q (%sthe parameters are: %s)", prefix+key, hint, cmp.Or(strings.Join(names, ", "), "none"))
		case len(schema.PatternProperties) == 0:
			object[key] = c.value(schema.AdditionalProperties, object[key], prefix+key)
		}
	}
	for _, key := range schema.Required {
		if _, ok := object[key]; !ok {
			c.fail("the required parameter %q is missing", prefix+key)
		}
	}
}

// closed reports whether an object accepts only the properties that its schema lists. Unlike in JSON Schema, this is
// the default, because a silently ignored flag could turn an append into an overwrite.
func closed(s *jsonschema.Schema) bool {
	if s.Properties == nil || s.Ref != "" || len(s.PatternProperties)+len(s.AllOf)+len(s.AnyOf)+len(s.OneOf) > 0 || s.If != nil {
		return false
	}
	return s.AdditionalProperties == nil || s.AdditionalProperties.Not != nil
}

// nullable reports whether null is a value for this key, rather than a way to leave it out.
func nullable(schema *jsonschema.Schema, key string) bool {
	s := cmp.Or(schema.Properties[key], schema.AdditionalProperties)
	if s == nil || s.Not != nil {
		return !closed(schema)
	}
	return s.Type == "null" || slices.Contains(s.Types, "null") || (s.Type == "" && slices.Contains(schema.Required, key))
}
