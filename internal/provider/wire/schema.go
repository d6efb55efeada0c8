package wire

import (
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"

	"chela/internal/llm"
)

// Tools returns the tools that req's model is to be offered.
func Tools(req llm.Request) []llm.ToolSpec {
	if flag := req.Model.Compat.SupportsTools; flag != nil && !*flag {
		return nil
	}
	return req.Tools
}

// Schema writes a tool's schema in a shape that providers take, since one that they refuse fails
// the whole request: an object with properties and no alternatives at the root, and items on every
// array. The repaired schema is never stricter; the tool still checks its arguments.
func (j *JSON) Schema(raw json.RawMessage) *JSON {
	text := string(raw)
	if !IsObject(text) {
		text = "{}"
	}
	if sound(gjson.Parse(text)) {
		return j.Value(text)
	}
	var root map[string]any
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	_ = decoder.Decode(&root) // checked above
	flattenRoot(root)
	addItems(root)
	repaired, _ := json.Marshal(root) // it came from JSON
	return j.Value(string(repaired))
}

func sound(root gjson.Result) bool {
	typed, hasProperties, flat := false, false, true
	for key, value := range root.ForEach {
		switch key.Str {
		case "type":
			typed = value.Str == "object"
		case "properties":
			hasProperties = value.IsObject()
		case "allOf", "anyOf", "oneOf":
			flat = false
		}
	}
	return typed && hasProperties && flat && !lacksItems(root, 0)
}

func lacksItems(node gjson.Result, depth int) bool {
	const maxDepth = 64 // each level reads its children again
	if node.Type != gjson.JSON || depth > maxDepth || !strings.Contains(node.Raw, `"array"`) {
		return false
	}
	array, items := false, false
	for key, value := range node.ForEach {
		if lacksItems(value, depth+1) {
			return true
		}
		array = array || key.Str == "type" && !value.IsObject() && strings.Contains(value.Raw, `"array"`)
		items = items || key.Str == "items"
	}
	return array && !items
}

// flattenRoot offers the properties of all the root's alternatives side by side.
func flattenRoot(root map[string]any) {
	properties, ok := root["properties"].(map[string]any)
	if !ok {
		properties = map[string]any{}
	}
	choices := map[string][]any{}
	for _, keyword := range []string{"allOf", "anyOf", "oneOf"} {
		branches, _ := root[keyword].([]any)
		for _, branch := range branches {
			fields, _ := branch.(map[string]any)
			inner, _ := fields["properties"].(map[string]any)
			for name, schema := range inner {
				choices[name] = append(choices[name], schema)
			}
		}
		delete(root, keyword)
	}
	for name, schemas := range choices {
		switch {
		case properties[name] != nil:
		case len(schemas) == 1:
			properties[name] = schemas[0]
		default:
			properties[name] = map[string]any{"anyOf": schemas}
		}
	}
	root["type"], root["properties"] = "object", properties
}

func addItems(node any) {
	switch node := node.(type) {
	case []any:
		for _, child := range node {
			addItems(child)
		}
	case map[string]any:
		types, _ := node["type"].([]any)
		for _, kind := range append(types, node["type"]) {
			if kind == "array" && node["items"] == nil {
				node["items"] = map[string]any{}
			}
		}
		for _, child := range node {
			addItems(child)
		}
	}
}
