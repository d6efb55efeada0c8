package config

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"chela/internal/config/json5"
)

// Preview returns the config as it would be with each key set to its text, as Set takes them, and makes the same checks.
// It saves nothing. values has the same settings, ready to be encoded for Patch.
func (c *Config) Preview(settings map[string]string) (preview *Config, values map[string]any, err error) {
	values = map[string]any{}
	if len(settings) == 0 {
		return c, values, nil
	}
	old := load(c.ProcessEnv, c.Registry, nil)
	if old.root == nil {
		return nil, nil, old.err()
	}
	e := &edit{env: c.ProcessEnv, current: old, drafts: map[string][]byte{}, before: map[string][]byte{}}
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		if e.path, err = parsePath(key); err != nil {
			return nil, nil, err
		}
		e.typ = old.schema.canonical(e.path)
		value, err := parseValue(settings[key], e.typ)
		if err != nil {
			return nil, nil, newError(key, "the value is not valid JSON5: %v", err)
		}
		values[key] = plainValue(value)
		if err := e.set(value); err != nil {
			return nil, nil, err
		}
	}
	if _, err := e.review(old); err != nil {
		return nil, nil, err
	}
	return e.current.cfg, values, nil
}

// plainValue converts a parsed value to one that encoding/json writes.
func plainValue(v *json5.Value) any {
	switch v.Kind {
	case json5.Null:
		return nil
	case json5.String:
		return v.Text
	case json5.Array:
		list := []any{}
		for _, child := range v.Children {
			list = append(list, plainValue(child))
		}
		return list
	case json5.Object:
		object := map[string]any{}
		for _, child := range v.Children {
			object[child.Key] = plainValue(child)
		}
		return object
	}
	return json.RawMessage(v.Text)
}

// Written returns the text, number or list that the file gives a dotted key, in the form that Set takes, or "" if it gives
// none. It is not for secrets, which it does not mask.
func (c *Config) Written(key string) string {
	n := c.root.find(strings.Split(key, ".")...)
	switch {
	case n == nil:
		return ""
	case n.kind == kindList:
		var items []string
		for _, item := range n.children {
			items = append(items, item.text)
		}
		return strings.Join(items, ", ")
	}
	return n.text
}
