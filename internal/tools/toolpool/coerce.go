package toolpool

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// coerce converts value to the wanted JSON type. It reports false if there is no obvious conversion.
func coerce(want string, value any) (any, bool) {
	if text, ok := value.(string); ok && want != "string" && want != "" {
		if want == "boolean" {
			text = strings.ToLower(text)
		}
		if inner, err := decode(text); err == nil && inner != nil {
			value = inner
		}
	}
	switch v := value.(type) {
	case json.Number:
		if want == "string" {
			return v.String(), true
		}
		if want == "integer" && strings.ContainsAny(v.String(), ".eE") {
			f, err := v.Float64()
			return json.Number(strconv.FormatFloat(f, 'f', 0, 64)), err == nil && f == math.Trunc(f)
		}
		return v, want == "integer" || want == "number" || want == ""
	case bool:
		if want == "string" {
			return strconv.FormatBool(v), true
		}
		return v, want == "boolean" || want == ""
	case map[string]any:
		if want == "array" {
			return []any{v}, true
		}
		return v, want == "object" || want == ""
	case []any:
		return v, want == "array" || want == ""
	case string:
		return v, want == "string" || want == ""
	}
	return value, want == "null" || want == ""
}

// fold normalises a name, so that old_text, oldText and OldText compare equal.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || r == ' ' {
			return -1
		}
		return r
	}, strings.ToLower(name))
}

// synonym returns chela's name for a folded parameter name that other agents use, or "".
func synonym(folded string) string {
	switch folded {
	case "filepath", "file", "filename":
		return "path"
	case "oldstring", "oldstr":
		return "oldText"
	case "newstring", "newstr":
		return "newText"
	case "contents", "filetext":
		return "content"
	case "cmd":
		return "command"
	case "cwd", "workingdirectory":
		return "workdir"
	case "timeout", "timeoutsec":
		return "timeoutSeconds"
	case "runinbackground":
		return "background"
	case "text", "literal":
		return "data"
	case "id", "session":
		return "sessionId"
	case "include":
		return "glob"
	case "i", "caseinsensitive":
		return "ignoreCase"
	case "headlimit", "maxresults":
		return "limit"
	}
	return ""
}

// intendedProperty returns the schema's property that key refers to, or "".
func intendedProperty(schema *jsonschema.Schema, key string) string {
	if schema.Properties[key] != nil {
		return key
	}
	folded := fold(key)
	for _, name := range slices.Sorted(maps.Keys(schema.Properties)) {
		if fold(name) == folded {
			return name
		}
	}
	if name := synonym(folded); schema.Properties[name] != nil {
		return name
	}
	return ""
}

// rename gives parameters the names that the schema has. If two names for one parameter have different values, both
// stay, and the check refuses the call.
func rename(schema *jsonschema.Schema, object map[string]any) {
	for _, key := range slices.Sorted(maps.Keys(object)) {
		name := intendedProperty(schema, key)
		if name == "" || name == key {
			continue
		}
		if object[name] == nil || fmt.Sprint(object[name]) == fmt.Sprint(object[key]) {
			object[name] = object[key]
			delete(object, key)
		}
	}
}

// wrapLoneItem repairs a call that lacks a required list but has the fields of one item at the top level, such as a
// lone oldText and newText. It moves those fields into a list of one item.
func wrapLoneItem(schema *jsonschema.Schema, object map[string]any) {
	for _, name := range schema.Required {
		list := schema.Properties[name]
		if object[name] != nil || list == nil || list.Items == nil {
			continue
		}
		item := map[string]any{}
		for key, value := range object {
			if schema.Properties[key] == nil && intendedProperty(list.Items, key) != "" {
				item[key] = value
				delete(object, key)
			}
		}
		if len(item) > 0 {
			object[name] = []any{item}
		}
	}
}

// dropOpenClawArguments removes the parameters of OpenClaw's exec that chela's lacks. A parameter that asks for
// another machine or for stricter security is refused rather than ignored.
func dropOpenClawArguments(name string, schema *jsonschema.Schema, args map[string]any) error {
	if name != "exec" {
		return nil
	}
	for _, key := range []string{"title", "description", "host", "security", "ask", "node"} {
		if args[key] == nil || schema.Properties[key] != nil {
			continue
		}
		value := strings.ToLower(fmt.Sprint(args[key]))
		delete(args, key)
		switch {
		case key == "title", key == "description", value == "", value == "false":
		case slices.Contains([]string{"host=auto", "host=gateway", "security=full", "ask=off"}, key+"="+value):
		default:
			return fmt.Errorf("%s=%q is not supported: commands run on this machine, and only the owner's config says which need approval. If that will do, leave %[1]s out", key, value)
		}
	}
	return nil
}
