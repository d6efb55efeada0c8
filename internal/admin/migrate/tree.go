package migrate

import (
	"slices"
	"strconv"
	"strings"

	"chela/internal/config/json5"
)

// node is a value of a config. The functions in this file accept nil for a value that is absent.
type node = json5.Value

func text(s string) *node  { return &node{Kind: json5.String, Text: s} }
func boolean(b bool) *node { return &node{Kind: json5.Bool, Text: strconv.FormatBool(b)} }

func list(items ...string) *node {
	n := &node{Kind: json5.Array}
	for _, item := range items {
		n.Children = append(n.Children, text(item))
	}
	return n
}

func members(n *node) []*node {
	if n == nil {
		return nil
	}
	return n.Children
}

// find follows keys, in any letter case if there is no exact one, as chela reads them.
func find(n *node, keys ...string) *node {
	for _, key := range keys {
		i := slices.IndexFunc(members(n), func(c *node) bool { return c.Key == key })
		if i < 0 {
			i = slices.IndexFunc(members(n), func(c *node) bool { return strings.EqualFold(c.Key, key) })
		}
		if i < 0 || n.Children[i].Kind == json5.Null {
			return nil
		}
		n = n.Children[i]
	}
	return n
}

func textAt(n *node, keys ...string) string {
	if n = find(n, keys...); n == nil {
		return ""
	}
	return n.Text
}

func textsAt(n *node, keys ...string) (items []string) {
	for _, item := range members(find(n, keys...)) {
		items = append(items, item.Text)
	}
	return items
}

// put sets the value at keys, and creates the objects above it. It does nothing if value is nil.
func put(n, value *node, keys ...string) {
	if value == nil {
		return
	}
	for _, key := range keys {
		if n.Kind != json5.Object {
			*n = node{Kind: json5.Object, Key: n.Key}
		}
		next := find(n, key)
		if next == nil {
			next = &node{Kind: json5.Object, Key: key}
			n.Children = append(slices.DeleteFunc(n.Children, func(c *node) bool { return c.Key == key }), next) // this removes a null of the same key
		}
		n = next
	}
	*n = node{Kind: value.Kind, Key: n.Key, Text: value.Text, Children: slices.Clone(value.Children)}
}

// take removes a value and returns it.
func take(n *node, keys ...string) *node {
	found := find(n, keys...)
	if found != nil {
		cut(find(n, keys[:len(keys)-1]...), found)
	}
	return found
}

func cut(holder, n *node) {
	holder.Children = slices.DeleteFunc(holder.Children, func(c *node) bool { return c == n })
}

// extend adds to a list the items that it lacks.
func extend(n *node, items []string, keys ...string) {
	have := textsAt(n, keys...)
	for _, item := range items {
		if !slices.Contains(have, item) {
			have = append(have, item)
		}
	}
	if len(have) > 0 {
		put(n, list(have...), keys...)
	}
}

// nodePath lists the nodes from the root down to a node, including both.
type nodePath []*node

func (t nodePath) last() *node { return t[len(t)-1] }

// keys returns the keys along the path. An item of a list has an empty key.
func (t nodePath) keys() (keys []string) {
	for _, n := range t[1:] {
		keys = append(keys, n.Key)
	}
	return keys
}

func walk(t nodePath, visit func(nodePath)) {
	visit(t)
	for _, child := range t.last().Children {
		walk(append(slices.Clip(t), child), visit)
	}
}

// render writes JSON with each value on a line of its own. It also returns the path of the value on each line.
func render(root *node) (string, map[int]nodePath) {
	var out strings.Builder
	lines, number := map[int]nodePath{}, 1
	var write func(nodePath)
	write = func(t nodePath) {
		n, brackets := t.last(), "{}"
		switch lines[number] = t; n.Kind {
		case json5.String:
			out.WriteString(json5.Quote(n.Text))
			return
		case json5.Array:
			brackets = "[]"
		case json5.Object:
		default:
			out.WriteString(n.Text)
			return
		}
		out.WriteByte(brackets[0])
		for i, child := range n.Children {
			if i > 0 {
				out.WriteByte(',')
			}
			out.WriteString("\n" + strings.Repeat("  ", len(t)))
			if number++; n.Kind == json5.Object {
				out.WriteString(json5.Quote(child.Key) + ": ")
			}
			write(append(slices.Clip(t), child))
		}
		out.WriteByte(brackets[1])
	}
	write(nodePath{root})
	return out.String(), lines
}

// fingerprint returns a digest of a value that ignores the order of its keys, or "" for nil.
func fingerprint(n *node) string {
	if n == nil {
		return ""
	}
	var parts []string
	for _, child := range n.Children {
		parts = append(parts, child.Key+"="+fingerprint(child))
	}
	if n.Kind == json5.Object {
		slices.Sort(parts)
	}
	return digest([]any{n.Kind, n.Text, parts})
}

// editToMatch edits a document until its value equals want, keeping its comments and layout.
func editToMatch(document string, want *node) string {
	const maxEdits = 500 // each one parses the document again
	for edits := 0; ; edits++ {
		have, err := json5.Parse(document)
		if err != nil || have == nil {
			plain, _ := render(want)
			return plain + "\n"
		}
		editor := json5.NewEditor(document, have)
		if edits == maxEdits {
			return editor.Replace(have, want)
		}
		next := firstEdit(editor, have, want)
		if next == "" {
			return document
		}
		document = next
	}
}

// firstEdit returns the document with its first difference from want corrected, or "" if there is none.
func firstEdit(editor json5.Editor, have, want *node) string {
	if have.Kind != want.Kind || have.Text != want.Text || have.Kind == json5.Array && len(have.Children) != len(want.Children) {
		return editor.Replace(have, want)
	}
	at := map[string]int{}
	for i, child := range want.Children {
		at[child.Key] = i
	}
	for i, child := range have.Children {
		if have.Kind == json5.Object {
			var wanted bool
			if i, wanted = at[child.Key]; !wanted {
				return editor.Remove(have, child)
			}
			delete(at, child.Key)
		}
		if next := firstEdit(editor, child, want.Children[i]); next != "" {
			return next
		}
	}
	for _, child := range want.Children {
		if _, missing := at[child.Key]; missing && have.Kind == json5.Object {
			return editor.Append(have, child)
		}
	}
	return ""
}
