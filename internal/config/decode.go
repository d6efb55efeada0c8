package config

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	"chela/internal/base/texts"
)

// decoder is the step of a load that stores the tree in the config's structs, as their tags direct.
type decoder struct{ *loader }

// setDefaults fills a new value from the default tags.
func (d decoder) setDefaults(v reflect.Value) {
	if v.Kind() != reflect.Struct {
		return
	}
	for _, f := range d.schema.fields(v.Type()) {
		target := f.valueIn(v)
		text := f.tag.Get("default")
		if text == "" {
			d.setDefaults(target)
		} else if target.Kind() == reflect.String {
			target.SetString(text)
		} else if err := json.Unmarshal([]byte(text), target.Addr().Interface()); err != nil {
			d.errors.add(Problem{Key: f.name, Message: "its built-in default is not valid: " + err.Error()})
		}
	}
}

// decode stores n in v, which holds its defaults, and reports what is wrong with it.
func (d decoder) decode(n *node, v reflect.Value, f field) {
	if !f.access && inChatSettings(n) {
		d.decodeLeniently(n, v, f)
	} else {
		d.decodeStrictly(n, v, f)
	}
}

func (d decoder) decodeStrictly(n *node, v reflect.Value, f field) {
	switch {
	case n.kind == kindNull:
	case v.Kind() == reflect.Pointer:
		v.Set(d.newValue(v.Type().Elem()).Addr())
		d.decode(n, v.Elem(), f)
	case isFreeForm(v.Type()):
		d.decodeFreeForm(n, v, f)
	case v.Kind() == reflect.Struct:
		d.decodeStruct(n, v, f)
	case v.Kind() == reflect.Map:
		d.decodeMap(n, v, f)
	case v.Kind() == reflect.Slice:
		d.decodeList(n, v, f)
	case v.Kind() == reflect.String && f.secret:
		v.SetString(d.secretValue(n, f))
	default:
		d.decodeScalar(n, v, f)
	}
}

func (d decoder) newValue(t reflect.Type) reflect.Value {
	v := reflect.New(t).Elem()
	d.setDefaults(v)
	return v
}

func (d decoder) expect(n *node, want kind) bool {
	if n.kind != want {
		d.fail(n, "must be %s, not %s", want, n.kind)
		d.collectSecrets(n, false)
	}
	return n.kind == want
}

func (d decoder) decodeFreeForm(n *node, v reflect.Value, f field) {
	d.collectSecrets(n, f.secret)
	data, err := json.Marshal(n.toAny(nil))
	if err == nil {
		err = json.Unmarshal(data, v.Addr().Interface())
	}
	if err != nil {
		d.fail(n, "%v", err)
	}
}

func (d decoder) decodeStruct(n *node, v reflect.Value, parent field) {
	if n.kind == kindString || n.kind == kindBool {
		f, ok := d.schema.short(v.Type())
		_, isChoice := f.choose("enum", n.text) // true and false can be former names of a choice
		if ok && (isChoice || (n.kind == kindBool) == (f.typ.Kind() == reflect.Bool)) {
			inner := *n
			inner.key = f.name
			n.kind = kindObject
			n.addChild(&inner)
		}
	}
	if !d.expect(n, kindObject) {
		return
	}
	fields := map[*node]field{}
	written := map[string]bool{}
	for _, child := range n.children {
		written[strings.ToLower(child.key)] = true
	}
	for _, child := range n.children {
		f, ok := d.schema.lookup(v.Type(), child.key)
		switch {
		case child.moved:
		case !ok:
			d.unknownKey(child, d.schema.fields(v.Type()), parent)
		case strings.EqualFold(child.key, f.name) || !written[strings.ToLower(f.name)]:
			if !strings.EqualFold(child.key, f.name) {
				d.suggestRename(child, f.name, false)
			}
			child.key, fields[child] = f.name, f.under(parent)
		default:
			child.moved = true // the key's newer name is there too, and wins
		}
	}
	effective := lastByKey(n)
	for _, child := range n.children {
		if f, ok := fields[child]; ok && d.checkDuplicate(child, effective[child.key], f) {
			d.decode(child, f.valueIn(v), f)
		}
	}
}

func lastByKey(n *node) map[string]*node {
	last := make(map[string]*node, len(n.items()))
	for _, child := range n.items() {
		last[child.key] = child
	}
	return last
}

// checkDuplicate reports whether n is the last value written for its key. If it is not, that is reported as a
// mistake.
func (d decoder) checkDuplicate(n, last *node, f field) bool {
	if n == last {
		return true
	}
	d.collectSecrets(n, f.secret)
	if n.kind != kindNull {
		d.reportTypo(n, f.access || hasAccessKey(n), fmt.Sprintf("is replaced by the same key on line %d; join the two", last.line))
	}
	return false
}

func (d decoder) decodeMap(n *node, v reflect.Value, f field) {
	if !d.expect(n, kindObject) {
		return
	}
	for _, child := range n.children {
		child.key, child.userNamed = f.mapKey(child.key)
	}
	v.Set(reflect.MakeMapWithSize(v.Type(), len(n.children)))
	effective := lastByKey(n)
	for _, child := range n.children {
		if !child.userNamed {
			d.reportTypo(child, f.access, "unknown key; "+suggestChoice(child.key, f.list("keys")))
			continue
		}
		if d.checkDuplicate(child, effective[child.key], f) {
			if item, ok := d.decodeItem(child, v.Type().Elem(), f); ok {
				v.SetMapIndex(reflect.ValueOf(child.key).Convert(v.Type().Key()), item)
			}
		}
	}
}

func (d decoder) decodeList(n *node, v reflect.Value, f field) {
	if !d.expect(n, kindList) {
		return
	}
	list := reflect.MakeSlice(v.Type(), 0, len(n.children))
	for _, child := range n.children {
		if child.kind == kindNull {
			d.fail(child, "a list cannot hold null; remove it")
		}
		child.userNamed = true
		// A bad item stays in the list, so that items and their nodes keep the same index. Only missing secrets and
		// ignored items are left out.
		if item, ok := d.decodeItem(child, v.Type().Elem(), f); ok || !f.secret && !child.ignored {
			list = reflect.Append(list, item)
		}
	}
	v.Set(list)
}

// decodeItem decodes an item of a list or map. It returns false for null, an ignored value or a missing secret.
func (d decoder) decodeItem(n *node, t reflect.Type, f field) (reflect.Value, bool) {
	item := d.newValue(t)
	d.decode(n, item, f)
	return item, n.kind != kindNull && !n.ignored && (!f.secret || !item.IsZero())
}

// suggestChoice returns advice for a word that is not among choices: the nearest choice, or else the whole list.
func suggestChoice(word string, choices []string) string {
	if near := texts.Nearest(word, choices); near != "" {
		return "did you mean " + near + "?"
	}
	return "use one of " + strings.Join(choices, ", ")
}
