package config

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
)

// field is a key of a struct. The zero field has no tags.
type field struct {
	name  string
	index []int
	typ   reflect.Type
	tag   reflect.StructTag
	// access and secret are inherited from the enclosing fields; see under.
	access, secret bool
}

// schema remembers the fields of the structs that it has been asked about.
type schema map[reflect.Type][]field

// fields lists a struct's keys, with those of the structs that it embeds.
func (s schema) fields(t reflect.Type) []field {
	fields, ok := s[t]
	if ok {
		return fields
	}
	for i := range t.NumField() {
		f := t.Field(i)
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		if name == "" && (f.Anonymous || f.Tag.Get("inline") == "true") && f.Type.Kind() == reflect.Struct {
			for _, inner := range s.fields(f.Type) {
				if !slices.Contains(field{tag: f.Tag}.list("without"), inner.name) {
					inner.index = append([]int{i}, inner.index...)
					fields = append(fields, inner)
				}
			}
		} else if name != "" && name != "-" && f.IsExported() {
			fields = append(fields, field{name: name, index: f.Index, typ: f.Type, tag: f.Tag})
		}
	}
	s[t] = fields
	return fields
}

// lookup finds the field that key names, in any letter case or by its older name.
func (s schema) lookup(t reflect.Type, key string) (field, bool) {
	if f, ok := s.first(t, func(f field) bool { return strings.EqualFold(f.name, key) }); ok || key == "" {
		return f, ok
	}
	return s.first(t, func(f field) bool { return strings.EqualFold(f.tag.Get("alias"), key) })
}

// short finds the field that gets the value when a bare string is written in place of the struct.
func (s schema) short(t reflect.Type) (field, bool) {
	return s.first(t, func(f field) bool { return f.is("short") })
}

func (s schema) first(t reflect.Type, match func(field) bool) (field, bool) {
	fields := s.fields(t)
	if i := slices.IndexFunc(fields, match); i >= 0 {
		return fields[i], true
	}
	return field{}, false
}

func names(fields []field) []string {
	list := make([]string, len(fields))
	for i, f := range fields {
		list[i] = f.name
	}
	return list
}

// valueIn returns the field's value in the struct v.
func (f field) valueIn(v reflect.Value) reflect.Value {
	if v = v.FieldByIndex(f.index); v.Type() == reflect.TypeFor[Channels]() {
		return reflect.ValueOf(v.Interface().(Channels).sections).Elem()
	}
	return v
}

func (f field) is(tag string) bool { return f.tag.Get(tag) == "true" }

func (f field) list(tag string) []string {
	return strings.FieldsFunc(f.tag.Get(tag), func(r rune) bool { return r == ',' })
}

// under returns f with what it inherits from the field that holds it.
func (f field) under(parent field) field {
	access := f.tag.Get("access")
	f.access = access == "true" || access == "" && parent.access
	f.secret = parent.secret || f.is("secret")
	return f
}

// choose returns the choice in tag that word means, allowing for letter case and former names.
func (f field) choose(tag, word string) (string, bool) {
	word = strings.TrimSpace(word)
	for _, pair := range f.list("formerly") {
		if old, now, _ := strings.Cut(pair, "="); strings.EqualFold(old, word) {
			word = now
		}
	}
	for _, choice := range f.list(tag) {
		if strings.EqualFold(choice, word) {
			return choice, true
		}
	}
	return word, false
}

// mapKey returns the canonical form of a key of the map f, and whether the map may have it.
func (f field) mapKey(key string) (string, bool) {
	switch f.tag.Get("keys") {
	case "":
		return key, true
	case "lower":
		return strings.ToLower(key), true
	}
	return f.choose("keys", key)
}

// isFreeForm reports whether a type accepts any JSON or has its own UnmarshalJSON.
func isFreeForm(t reflect.Type) bool {
	return t.Kind() == reflect.Interface || reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]())
}

func indirect(t reflect.Type) reflect.Type {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t
}
