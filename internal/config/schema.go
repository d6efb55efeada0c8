package config

import (
	"encoding/json"
	"reflect"
	"strconv"
)

// Schema describes the keys that chela reads, as a JSON Schema ready for encoding/json. It allows
// other keys, as a load does.
func Schema(registry Registry) map[string]any {
	root := newSchema(registry.Platforms).describe(reflect.TypeFor[Config](), field{})
	root["$schema"], root["title"] = "https://json-schema.org/draft/2020-12/schema", "chela.json"
	root["$defs"] = map[string]any{"secret": map[string]any{"anyOf": []any{
		map[string]any{"type": "string"},
		map[string]any{"type": "object", "required": []string{"source", "id"}, "properties": map[string]any{
			"source":   map[string]any{"enum": []string{sourceEnv, sourceFile, sourceExec}},
			"provider": map[string]any{"type": "string"},
			"id":       map[string]any{"type": "string"},
		}},
	}}}
	return root
}

func (s schema) describe(t reflect.Type, f field) map[string]any {
	switch t = indirect(t); {
	case isFreeForm(t):
		return map[string]any{}
	case t.Kind() == reflect.Struct:
		return s.describeStruct(t, f)
	case t.Kind() == reflect.Map:
		return map[string]any{"type": "object", "additionalProperties": s.describe(t.Elem(), f)}
	case t.Kind() == reflect.Slice:
		return map[string]any{"type": "array", "items": s.describe(t.Elem(), f)}
	case t.Kind() == reflect.Bool:
		return map[string]any{"type": "boolean"}
	case t.Kind() == reflect.String && f.secret:
		return map[string]any{"$ref": "#/$defs/secret"}
	case t.Kind() == reflect.String && f.tag.Get("enum") != "":
		return map[string]any{"type": "string", "enum": f.list("enum")}
	case t.Kind() == reflect.String:
		return map[string]any{"type": "string"}
	}
	number := map[string]any{"type": "integer"}
	if reflect.Zero(t).CanFloat() {
		number["type"] = "number"
	}
	for tag, keyword := range map[string]string{"min": "minimum", "max": "maximum"} {
		if limit, err := strconv.ParseFloat(f.tag.Get(tag), 64); err == nil {
			number[keyword] = limit
		}
	}
	return number
}

func (s schema) describeStruct(t reflect.Type, parent field) map[string]any {
	properties := map[string]any{}
	for _, f := range s.fields(t) {
		property := s.describe(f.typ, f.under(parent))
		if doc := f.tag.Get("doc"); doc != "" {
			property["description"] = doc
		}
		if text := f.tag.Get("default"); text != "" && f.typ.Kind() == reflect.String {
			property["default"] = text
		} else if text != "" {
			property["default"] = json.RawMessage(text)
		}
		properties[f.name] = property
	}
	object := map[string]any{"type": "object", "properties": properties}
	if _, ok := s.short(t); ok {
		object["type"] = []string{"object", "string"}
	}
	return object
}
