package config

import (
	"reflect"
	"strconv"
	"strings"

	"chela/internal/config/json5"
)

// keyPath is the address of a value, such as a.b[0]["x.y"].
type keyPath []step

type step struct {
	key     string
	index   int
	isIndex bool
}

func (p keyPath) String() string {
	var out strings.Builder
	for i, s := range p {
		switch {
		case s.isIndex:
			out.WriteString("[" + strconv.Itoa(s.index) + "]")
		case s.key == "" || strings.ContainsAny(s.key, ".[]\"' \t\r\n"):
			out.WriteString("[" + strconv.Quote(s.key) + "]")
		case i > 0:
			out.WriteString("." + s.key)
		default:
			out.WriteString(s.key)
		}
	}
	return out.String()
}

func parsePath(text string) (keyPath, error) {
	var path keyPath
	for rest := strings.TrimSpace(text); rest != ""; {
		next, after, ok := cutStep(rest, len(path) == 0)
		if !ok || len(path) == json5.MaxDepth {
			return nil, newError(text, `not a key; write one like a.b, a.b[0] or a["x.y"]`)
		}
		path, rest = append(path, next), after
	}
	return path, nil
}

func cutStep(text string, first bool) (s step, rest string, ok bool) {
	if text, ok = strings.CutPrefix(text, "["); !ok {
		if text, ok = strings.CutPrefix(text, "."); ok == first {
			return s, "", false
		}
		end := strings.IndexAny(text+".", ".[")
		return step{key: text[:end]}, text[end:], end > 0
	}
	if quoted, err := strconv.QuotedPrefix(text); err == nil && text[0] == '"' {
		s.key, _ = strconv.Unquote(quoted)
		rest, ok = strings.CutPrefix(text[len(quoted):], "]")
		return s, rest, ok
	}
	// A shell may have removed the quotes.
	inside, rest, ok := strings.Cut(text, "]")
	return step{key: strings.Trim(inside, "'")}.asIndex(), rest, ok && inside != ""
}

// asIndex turns a key that is all digits into a list index.
func (s step) asIndex() step {
	if index, err := strconv.ParseUint(s.key, 10, 31); err == nil {
		s.index, s.isIndex = int(index), true
	}
	return s
}

// canonical rewrites the keys of path to the schema's spelling, as far as the schema knows them. It returns
// the type at the end of path, or nil if the schema does not describe it.
func (s schema) canonical(path keyPath) reflect.Type {
	t, _ := s.walk(path)
	return t
}

// walk is canonical, and also reports whether the key can affect access. An unknown key is assumed to.
func (s schema) walk(path keyPath) (t reflect.Type, access bool) {
	t, f := reflect.TypeFor[Config](), field{}
	for i, at := range path {
		switch {
		case isFreeForm(t):
			return nil, f.access
		case t.Kind() == reflect.Struct:
			inner, ok := s.lookup(t, at.key)
			if !ok {
				return nil, true
			}
			f = inner.under(f)
			path[i], t = step{key: f.name}, f.typ
		case t.Kind() == reflect.Map:
			key, _ := f.mapKey(at.key)
			path[i], t = step{key: key}, t.Elem()
		case t.Kind() == reflect.Slice:
			path[i], t = at.asIndex(), t.Elem()
		default:
			return nil, f.access
		}
		t = indirect(t)
	}
	return t, f.access
}

// follow walks down path as far as the config has it. It returns the last node that it reached and the remaining
// steps.
func (n *node) follow(path keyPath) (*node, keyPath) {
	for ; len(path) > 0; path = path[1:] {
		at := path[0]
		var next *node
		if n.kind == kindList {
			if at = at.asIndex(); at.isIndex && at.index < len(n.children) {
				next = n.children[at.index]
			}
		} else if next = n.last(func(c *node) bool { return c.key == at.key }); next == nil {
			next = n.last(func(c *node) bool { return !c.userNamed && strings.EqualFold(c.key, at.key) })
		}
		if next == nil {
			break
		}
		n = next
	}
	return n, path
}
