package toolset

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/tidwall/gjson"
)

// hasTypeOrAnyOf reports whether a schema has a type or anyOf, and not both, as Moonshot demands.
func hasTypeOrAnyOf(node gjson.Result) bool {
	return node.Get("type").Exists() != node.Get("anyOf").Exists() && !node.Get("oneOf").Exists() && !node.Get("allOf").Exists()
}

// addTypes changes a repaired schema, and each schema nested in it, to satisfy hasTypeOrAnyOf.
func addTypes(node object) {
	if node["type"] == nil {
		inferType(node)
	}
	if all, ok := node["allOf"].([]object); ok && node["type"] == nil {
		for _, branch := range all { // one branch's type is never stricter than all the branches together
			if inferType(branch); branch["type"] != nil {
				node["type"] = branch["type"]
				break
			}
		}
	}
	oneOf, _ := node["oneOf"].([]object)
	anyOf, _ := node["anyOf"].([]object)
	branches := slices.Concat(anyOf, oneOf)
	switch kind := typeOf(node); {
	case kind == "object" && (branches != nil || node["allOf"] != nil):
		flatten(node)
	case branches != nil && node["items"] == nil && node["properties"] == nil:
		for _, branch := range branches {
			if branch["type"] == nil && node["type"] != nil {
				branch["type"] = node["type"]
			}
		}
		node["anyOf"] = branches
		delete(node, "type")
	case node["type"] == nil:
		node["anyOf"] = append(anyItem(), object{"type": "array", "items": object{"anyOf": anyItem()}})
	default:
		delete(node, "anyOf")
	}
	delete(node, "oneOf")
	delete(node, "allOf")
	if kind, _ := json.Marshal(node["type"]); node["items"] == nil && slices.ContainsFunc(gjson.ParseBytes(kind).Array(), func(k gjson.Result) bool { return k.Str == "array" }) {
		node["items"] = object{}
	}
	for _, inner := range slices.Concat(slices.Collect(maps.Values(propertiesOf(node))),
		[]any{node["items"], node["additionalProperties"], node["anyOf"], node["prefixItems"]}) {
		addTypesToAll(inner)
	}
}

func addTypesToAll(schemas any) {
	switch schemas := schemas.(type) {
	case object:
		addTypes(schemas)
	case []object:
		for _, schema := range schemas {
			addTypes(schema)
		}
	}
}

func anyItem() []object {
	return []object{{"type": "string"}, {"type": "number"}, {"type": "boolean"}, {"type": "object"}, {"type": "null"}}
}

// typeOf returns a schema's type, or "" if it has none or several.
func typeOf(node object) string {
	kind, _ := json.Marshal(node["type"]) // it came from JSON
	return gjson.ParseBytes(kind).Str
}

// inferType gives a schema without a type the one that its other keywords imply, if they do.
func inferType(node object) {
	var values []gjson.Result
	if raw, ok := node["enum"].(json.RawMessage); ok {
		values = gjson.ParseBytes(raw).Array()
	} else if raw, ok := node["const"].(json.RawMessage); ok {
		values = append(values, gjson.ParseBytes(raw))
	}
	kinds := map[string]bool{}
	for _, value := range values {
		kinds[map[gjson.Type]string{gjson.String: "string", gjson.Number: "number", gjson.True: "boolean", gjson.False: "boolean"}[value.Type]] = true
	}
	switch {
	case node["type"] != nil:
	case node["properties"] != nil:
		node["type"] = "object"
	case node["items"] != nil:
		node["type"] = "array"
	case len(kinds) == 1 && !kinds[""]:
		node["type"] = slices.Collect(maps.Keys(kinds))[0]
	}
}
