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

// coerce returns value as the wanted JSON type, if it is that or plainly stands for it.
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

// fold makes old_text, oldText and OldText one name.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || r == ' ' {
			return -1
		}
		return r
	}, strings.ToLower(name))
}

// synonym gives our name for a folded parameter name that other agents use.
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

// meant returns the property that key stands for, or "".
func meant(schema *jsonschema.Schema, key string) string {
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

// rename gives parameters their proper names. Two names with different values are left to be refused.
func rename(schema *jsonschema.Schema, object map[string]any) {
	for _, key := range slices.Sorted(maps.Keys(object)) {
		name := meant(schema, key)
		if name == "" || name == key {
			continue
		}
		if object[name] == nil || fmt.Sprint(object[name]) == fmt.Sprint(object[key]) {
			object[name] = object[key]
			delete(object, key)
		}
	}
}

// liftItem wraps the fields of one list item that were given at the top level, such as a lone
// oldText and newText, in the required list that is missing.
func liftItem(schema *jsonschema.Schema, object map[string]any) {
	for _, name := range schema.Required {
		list := schema.Properties[name]
		if object[name] != nil || list == nil || list.Items == nil {
			continue
		}
		item := map[string]any{}
		for key, value := range object {
			if schema.Properties[key] == nil && meant(list.Items, key) != "" {
				item[key] = value
				delete(object, key)
			}
		}
		if len(item) > 0 {
			object[name] = []any{item}
		}
	}
}

// dropForeign removes the parameters of OpenClaw's exec that ours lacks. Those that ask for
// another machine or more caution than we can give are refused, not ignored.
func dropForeign(name string, schema *jsonschema.Schema, args map[string]any) (notes []string, err error) {
	if name != "exec" {
		return nil, nil
	}
	for _, key := range []string{"title", "description", "pty", "elevated", "host", "security", "ask", "node"} {
		if args[key] == nil || schema.Properties[key] != nil {
			continue
		}
		value := strings.ToLower(fmt.Sprint(args[key]))
		delete(args, key)
		switch {
		case key == "title", key == "description", value == "", value == "false":
		case slices.Contains([]string{"host=auto", "host=gateway", "security=full", "ask=off"}, key+"="+value):
		case key == "pty", key == "elevated":
			notes = append(notes, fmt.Sprintf("[%s is not supported; the command ran without it]", key))
		default:
			return nil, fmt.Errorf("%s=%q is not supported: commands run on this machine, and only the owner's config says which need approval. If that will do, leave %[1]s out", key, value)
		}
	}
	return notes, nil
}
