package config

import (
	"net/url"
	"reflect"
	"strconv"
	"strings"

	"chela/internal/base/secret"
	"chela/internal/base/texts"
)

// Get returns the value in force at key, or the whole config for "", ready for encoding/json.
// Defaults are filled in, secrets are masked and references are shown as they are written. The
// error is an *Error.
func Get(env Env, registry Registry, key string) (any, error) {
	path, err := parsePath(key)
	if err != nil {
		return nil, err
	}
	l := load(env, registry, nil)
	if err := l.err(); err != nil {
		return nil, err
	}
	l.schema.canonical(path)
	value := printer{l}.view(reflect.ValueOf(*l.cfg), l.root, field{})
	for i, at := range path {
		found := false
		switch holder := value.(type) {
		case map[string]any:
			value, found = holder[at.key]
		case []any:
			if at = at.asIndex(); at.isIndex && at.index < len(holder) {
				value, found = holder[at.index], true
			}
		}
		if !found {
			return nil, l.notFound(path[:i+1])
		}
	}
	return value, nil
}

// notFound returns the error for a key that has no value. If the key looks like a typo, the error suggests the right
// one.
func (l *loader) notFound(path keyPath) error {
	for i, at := range path {
		t := l.schema.canonical(path[:i])
		if t == nil || t.Kind() != reflect.Struct {
			continue
		}
		if _, ok := l.schema.lookup(t, at.key); !ok {
			if near := texts.Nearest(at.key, names(l.schema.fields(t))); near != "" {
				return newError(path[:i+1].String(), "unknown key; did you mean %s?", near)
			}
		}
	}
	return newError(path.String(), "is not set")
}

// printer turns a loaded config into the masked values that Get returns.
type printer struct{ *loader }

// view returns a loaded value as Get shows it. n is the node that it was read from, or nil.
func (p printer) view(v reflect.Value, n *node, f field) any {
	switch {
	case n != nil && (n.usesVariables() && n.kind != kindObject || isFreeForm(v.Type()) || f.secret && v.Kind() != reflect.Struct):
		return p.viewRaw(n, f.secret)
	case (v.Kind() == reflect.Pointer || isFreeForm(v.Type())) && v.IsZero():
		return nil
	case v.Kind() == reflect.Pointer:
		return p.view(v.Elem(), n, f)
	case v.Kind() == reflect.Struct:
		return p.viewStruct(v, n, f)
	case v.Kind() == reflect.Map:
		object := map[string]any{}
		written := lastByKey(n)
		for key, item := range v.Seq2() {
			inner := f
			inner.secret = f.secret || item.Kind() == reflect.String && IsCredential(key.String())
			object[key.String()] = p.view(item, written[key.String()], inner)
		}
		return object
	case v.Kind() == reflect.Slice:
		list := make([]any, v.Len())
		for i := range list {
			var written *node
			if i < len(n.items()) {
				written = n.children[i]
			}
			list[i] = p.view(v.Index(i), written, f)
		}
		return list
	case v.Kind() == reflect.String:
		return p.masked(v.String(), f.secret)
	}
	return v.Interface()
}

func (p printer) viewStruct(v reflect.Value, n *node, parent field) any {
	object := map[string]any{}
	for _, child := range n.items() {
		if _, ok := p.schema.lookup(v.Type(), child.key); !ok {
			// A misspelt apiKey still holds a key.
			meant, _ := p.schema.lookup(v.Type(), texts.Nearest(child.key, names(p.schema.fields(v.Type()))))
			object[child.key] = p.viewRaw(child, meant.is("secret"))
		}
	}
	for _, f := range p.schema.fields(v.Type()) {
		object[f.name] = p.view(f.valueIn(v), n.find(f.name), f.under(parent))
	}
	return object
}

// usesVariables reports whether n's text names a variable.
func (n *node) usesVariables() bool { return len(n.used)+len(n.unset)+len(n.defaults) > 0 }

// viewRaw returns a value as it is written in the file, with its secrets masked.
func (p printer) viewRaw(top *node, isSecret bool) any {
	return top.toAny(func(n *node) (any, bool) {
		if _, ok := referenceIn(n); ok {
			return n.toAny(func(part *node) (any, bool) { return part.value.Text, part != n }), true
		}
		hide := isSecret || IsCredential(n.key) || n.parent.kind == kindList && IsCredential(n.parent.key)
		if n.usesVariables() && n.kind == kindString {
			return p.masked(n.value.Text, hide && len(n.literalDefaults()) > 0), true
		}
		return p.masked(n.text, hide), n.kind == kindString || hide && n.kind == kindNumber
	})
}

func (p printer) masked(text string, isSecret bool) string {
	if isSecret && text != "" {
		return secret.Placeholder
	}
	if strings.Contains(text, "@") {
		if address, err := url.Parse(text); err == nil && address.User != nil {
			text = address.Redacted()
		}
	}
	return p.secrets.Mask(text)
}

// IsOn reports whether the file gives a dotted key a value other than null, false, zero or blank
// text. Keys that chela does not read count too, since a skill may ask for any.
func (c *Config) IsOn(key string) bool {
	n := c.root.find(strings.Split(key, ".")...)
	if path, err := parsePath(key); n == nil && err == nil && c.root != nil { // it may name a list's item
		if at, rest := c.root.follow(path); len(rest) == 0 {
			n = at
		}
	}
	switch {
	case n == nil || len(n.unset) > 0:
		return false
	case n.kind == kindNumber:
		number, err := strconv.ParseFloat(n.text, 64)
		return err != nil || number != 0
	case n.kind.isScalar():
		return strings.TrimSpace(n.text) != "" && !strings.EqualFold(n.text, "false")
	}
	return true
}
