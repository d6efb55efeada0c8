package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"chela/internal/base/secret"
	"chela/internal/config/json5"
)

const maxPatchKeys = 100 // each costs a load

// setting is one key of a patch. Null removes it.
type setting struct {
	path  keyPath
	value *json5.Value
}

// Patch merges a JSON5 object into the config, with the care of Set: objects merge, null removes a
// key, and anything else replaces it. A key at the top may be a dotted path. Either every key is
// saved or none. With save false it only checks. It returns a line for each key, with what is
// written there now (masked) and what is to be, and any warnings.
func Patch(env Env, registry Registry, text string, save bool) (lines []string, warnings []Problem, err error) {
	settings, err := parsePatch(text)
	if err != nil {
		return nil, nil, err
	}
	checked := errors.New("only checked")
	_, err = change(env, registry, settings[0].path.String(), func(e *edit) error {
		old := e.now
		for _, s := range settings {
			e.path, e.typ = s.path, old.schema.canonical(s.path)
			lines = append(lines, fmt.Sprintf("%s: %s -> %s", s.path, describeKey(env, old, s.path), describeValue(s.value, text)))
			apply := func() error { return e.set(s.value) }
			if s.value.Kind == json5.Null {
				apply = e.unset
			}
			if err := apply(); err != nil {
				return err
			}
		}
		for _, s := range settings {
			e.path = s.path
			some, err := e.review(old)
			if err != nil {
				return err
			}
			warnings = append(warnings, slices.DeleteFunc(some, func(p Problem) bool { return slices.Contains(warnings, p) })...)
		}
		if !save {
			return checked
		}
		return nil
	})
	if errors.Is(err, checked) {
		err = nil
	}
	return lines, warnings, err
}

func parsePatch(text string) (settings []setting, err error) {
	root, err := json5.Parse(text)
	switch {
	case err != nil:
		return nil, refusal("", "the patch is not valid JSON5: %v", err)
	case root == nil || root.Kind != json5.Object || len(root.Children) == 0:
		return nil, refusal("", "the patch must be an object with the keys to change")
	case strings.Contains(text, secret.Placeholder):
		return nil, refusal("", "the patch holds %s, which would replace a real secret; leave that key out", secret.Placeholder)
	}
	var flatten func(keyPath, *json5.Value)
	flatten = func(path keyPath, value *json5.Value) {
		if value.Kind != json5.Object || len(value.Children) == 0 {
			settings = append(settings, setting{path, value})
			return
		}
		for _, child := range value.Children {
			flatten(append(slices.Clone(path), step{key: child.Key}), child)
		}
	}
	for _, child := range root.Children {
		path, err := parsePath(child.Key)
		if err != nil || len(path) == 0 {
			return nil, refusal("", "%q is not a key", child.Key)
		}
		flatten(path, child)
	}
	if len(settings) > maxPatchKeys {
		return nil, refusal("", "a patch may change up to %d keys; split it", maxPatchKeys)
	}
	return settings, nil
}

func describeKey(env Env, l *loader, path keyPath) string {
	if _, rest := l.root.follow(path); len(rest) > 0 {
		return "(unset)"
	}
	value, err := Get(env, l.cfg.Registry, path.String())
	if err != nil {
		return "(not valid)"
	}
	data, _ := json.Marshal(value) // Get gives what encodes
	return string(data)
}

// describeValue spells a value anew, so that no comment or escape can disguise it.
func describeValue(v *json5.Value, text string) string {
	var parts []string
	for _, child := range v.Children {
		part := describeValue(child, text)
		if v.Kind == json5.Object {
			part = fmt.Sprintf("%q: %s", child.Key, part)
		}
		parts = append(parts, part)
	}
	switch v.Kind {
	case json5.Null:
		return "(unset)"
	case json5.String:
		return fmt.Sprintf("%q", v.Text)
	case json5.Array:
		return "[" + strings.Join(parts, ", ") + "]"
	case json5.Object:
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return v.Source(text)
}
