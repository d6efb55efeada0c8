package toolset

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"chela/internal/model/wire"
)

const (
	maxDepth  = 48
	maxSchema = 256 << 10
	// maxGrowth limits the bytes that inlining references may add, since the size can double at every level.
	maxGrowth = 128 << 10
)

type object = map[string]any

// schema returns a version of raw that the dialect accepts, and which is never stricter than raw. Its
// root is an object with properties and no alternatives. It has no references, every array has items,
// and all names are valid.
func (d Dialect) schema(raw json.RawMessage) (json.RawMessage, *keyAliases, error) {
	if len(raw) > maxSchema {
		return nil, nil, fmt.Errorf("its schema is larger than %d KiB", maxSchema>>10)
	}
	text := string(bytes.TrimSpace(raw))
	if text == "" || text == "null" || text == "true" {
		text = "{}"
	}
	if !wire.IsObject(text) {
		return nil, nil, errors.New("its schema is not a JSON object")
	}
	root := gjson.Parse(text)
	if d.accepts(root, 0) {
		return raw, nil, nil
	}
	var r repair
	var fixed object
	for _, refDepth := range []int{maxDepth, 3, 1, 0} {
		r = repair{Dialect: d, root: root, maxRefDepth: refDepth, targets: map[string]gjson.Result{},
			keys: &keyAliases{text, map[string]string{}, map[string]string{}, map[string]bool{}}}
		if fixed = r.node(root, "", 0); r.growth <= maxGrowth && !r.tooDeep {
			break
		}
	}
	if r.tooDeep {
		return nil, nil, fmt.Errorf("its schema is nested more than %d deep", maxDepth)
	}
	if kind, ok := fixed["type"].(json.RawMessage); ok && !bytes.Contains(kind, []byte(`"object"`)) {
		return nil, nil, fmt.Errorf("its arguments must be an object, and its schema has the type %s", kind)
	}
	if flatten(fixed); d.Moonshot {
		addTypes(fixed)
	}
	if len(r.keys.sent) == 0 {
		r.keys = nil
	}
	repaired, err := json.Marshal(fixed)
	return repaired, r.keys, err
}

type repair struct {
	Dialect
	root        gjson.Result
	keys        *keyAliases
	targets     map[string]gjson.Result
	expanding   []string // the references being inlined
	maxRefDepth int      // how deeply references may nest
	growth      int
	tooDeep     bool
}

// node rebuilds one schema. Anything but an object, such as true, becomes the schema that allows all.
func (r *repair) node(node gjson.Result, path string, depth int) object {
	if r.tooDeep = r.tooDeep || depth > maxDepth; r.tooDeep || !node.IsObject() {
		return object{}
	}
	out := r.inlineRef(node.Get("$ref").Str, path, depth)
	for key, value := range node.ForEach {
		switch kind := r.classify(key.Str, value); {
		case key.Str == "required":
		case kind == plain:
			out[key.Str] = json.RawMessage(value.Raw)
		case kind == properties && value.IsObject():
			r.properties(out, value, path, depth)
		case kind == mapValues:
			out[key.Str] = r.node(value, path+anyKey, depth+1)
		case kind == oneSchema && value.Get("0").IsObject() && value.IsArray(): // a tuple of the older drafts
			out[key.Str] = object{"anyOf": r.list(value, path, depth)}
		case kind == oneSchema:
			out[key.Str] = r.node(value, path, depth+1)
		case kind == manySchemas && value.IsArray() && value.Get("0").Exists():
			out[key.Str] = r.list(value, path, depth)
		}
	}
	r.require(out, node.Get("required"))
	if node.Get("patternProperties").Exists() {
		delete(out, "additionalProperties") // it would forbid what the patterns allowed
	}
	if kind, _ := out["type"].(json.RawMessage); bytes.Contains(kind, []byte(`"array"`)) && out["items"] == nil {
		out["items"] = object{}
	}
	return out
}

func (r *repair) list(schemas gjson.Result, path string, depth int) []object {
	var list []object
	for _, schema := range schemas.ForEach {
		list = append(list, r.node(schema, path, depth+1))
	}
	return list
}

func (r *repair) name(original string) string {
	if r.validPropertyName(original) {
		return original
	}
	return r.keys.alias(original)
}

func (r *repair) properties(out object, schemas gjson.Result, path string, depth int) {
	fields := propertiesOf(out)
	for key, schema := range schemas.ForEach {
		if schema.Type != gjson.False {
			inner := path + pathSeparator + key.Str
			r.keys.declared[inner] = true
			fields[r.name(key.Str)] = r.node(schema, inner, depth+1)
		}
	}
	out["properties"] = fields
}

func propertiesOf(schema object) object {
	if fields, ok := schema["properties"].(object); ok {
		return fields
	}
	return object{}
}

func requiredOf(schema object) []string {
	names, _ := schema["required"].([]string)
	return names
}

func setRequired(schema object, names []string) {
	if len(names) > 0 {
		schema["required"] = slices.Compact(slices.Sorted(slices.Values(names)))
	}
}

func (r *repair) require(out object, list gjson.Result) {
	names, fields := requiredOf(out), propertiesOf(out)
	for _, name := range list.Array() {
		if name.Type == gjson.String && (fields[r.name(name.Str)] != nil || !r.describesRequired() && r.validPropertyName(name.Str)) {
			names = append(names, r.name(name.Str))
		}
	}
	setRequired(out, names)
}

// inlineRef returns a copy of the schema that ref points to. If the reference is circular or nested too deeply,
// only the target's type is kept. A reference to nothing, or to another document, allows any value.
func (r *repair) inlineRef(ref, path string, depth int) object {
	if !strings.HasPrefix(ref, "#") {
		return object{}
	}
	target := r.target(ref)
	if slices.Contains(r.expanding, ref) || len(r.expanding) >= r.maxRefDepth || r.growth > maxGrowth {
		if kind := target.Get("type"); isType(kind.Str) {
			return object{"type": json.RawMessage(kind.Raw)}
		}
		return object{}
	}
	r.growth += len(target.Raw)
	r.expanding = append(r.expanding, ref)
	defer func() { r.expanding = r.expanding[:len(r.expanding)-1] }()
	return r.node(target, path, depth+1)
}

func (r *repair) target(ref string) gjson.Result {
	target, known := r.targets[ref]
	if !known {
		if pointer, err := url.PathUnescape(ref); err == nil && (ref == "#" || ref[1] == '/') {
			target = r.root
			for _, token := range strings.Split(pointer, "/")[1:] {
				target = target.Get(gjson.Escape(strings.ReplaceAll(strings.ReplaceAll(token, "~1", "/"), "~0", "~")))
			}
		}
		r.targets[ref] = target
	}
	return target
}

// flatten merges the properties of the root's allOf, anyOf and oneOf branches into the root itself.
func flatten(root object) {
	fields, required, choices := propertiesOf(root), requiredOf(root), map[string][]object{}
	for _, keyword := range []string{"allOf", "anyOf", "oneOf"} {
		branches, _ := root[keyword].([]object)
		for _, branch := range branches {
			flatten(branch)
			for name, schema := range propertiesOf(branch) {
				if !slices.ContainsFunc(choices[name], func(s object) bool { return reflect.DeepEqual(s, schema) }) {
					choices[name] = append(choices[name], schema.(object))
				}
			}
			if keyword == "allOf" {
				required = append(required, requiredOf(branch)...)
			}
		}
	}
	for name, schemas := range choices {
		switch {
		case fields[name] != nil:
		case len(schemas) == 1:
			fields[name] = schemas[0]
		default:
			fields[name] = object{"anyOf": schemas}
		}
	}
	maps.DeleteFunc(root, func(key string, _ any) bool { return forbiddenAtRoot(key) })
	root["type"], root["properties"] = "object", fields
	setRequired(root, required)
}
