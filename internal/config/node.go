package config

import (
	"encoding/json"
	"slices"
	"strings"

	"chela/internal/config/json5"
)

type kind json5.Kind

const (
	kindNull   = kind(json5.Null)
	kindBool   = kind(json5.Bool)
	kindNumber = kind(json5.Number)
	kindString = kind(json5.String)
	kindList   = kind(json5.Array)
	kindObject = kind(json5.Object)
)

func (k kind) isScalar() bool { return k == kindBool || k == kindNumber || k == kindString }

func (k kind) String() string {
	return [...]string{"null", "true or false", "a number", "text", "a list", "an object"}[k]
}

// source is one file of the config.
type source struct {
	path string
	data []byte // nil if there is no such file
	text string
	root *json5.Value
}

// location is a value in a file, with the object or list that holds it there.
type location struct {
	file          *source
	value, holder *json5.Value
}

// node is a value of the config after its files have been merged. Loading rewrites its key and text to their
// canonical form, while its locations still describe the files, for messages and edits.
type node struct {
	location // value is nil for a node that is not in any file, but was made for a key that has moved
	// entry is where the node's key is written. It differs from location if the key includes a file.
	entry location

	key, text string
	line      int
	index     int
	parent    *node
	children  []*node

	used, unset []string // the variables that text refers to
	defaults    []string // the defaults after :- in those references, as written

	kind      kind
	expanded  bool
	ignored   bool // its value is bad, and only a warning was given
	merged    bool // it has parts from several files
	moved     bool // the key has a newer name or place, and is read there
	userNamed bool // the user chose the key, as in a map; it does not name a setting
}

// items returns the children of a node that may be nil.
func (n *node) items() []*node {
	if n == nil {
		return nil
	}
	return n.children
}

// find follows keys, in any letter case, to the value in force. It returns nil if there is none.
func (n *node) find(keys ...string) *node {
	for _, key := range keys {
		n = n.last(func(child *node) bool { return strings.EqualFold(child.key, key) })
	}
	if n == nil || n.kind == kindNull {
		return nil
	}
	return n
}

func (n *node) last(match func(*node) bool) *node {
	for _, child := range slices.Backward(n.items()) {
		if match(child) {
			return child
		}
	}
	return nil
}

func (n *node) addChild(child *node) *node {
	child.parent, child.index = n, len(n.children)
	n.children = append(n.children, child)
	return child
}

// moveInto treats nodes, which are siblings, as members of their sibling object named key. A member that is already
// written in that object wins.
func moveInto(key string, nodes ...*node) {
	if len(nodes) == 0 {
		return
	}
	first := nodes[0]
	target := first.parent.find(key)
	if target == nil {
		target = first.parent.addChild(&node{location: location{file: first.file}, kind: kindObject, key: key, line: first.line})
	}
	taken := lastByKey(target)
	for _, n := range nodes {
		if counterpart := *n; target.kind == kindObject && taken[n.key] == nil {
			target.addChild(&counterpart)
		}
		n.moved = true
	}
}

func (n *node) path() keyPath {
	if n.parent == nil {
		return nil
	}
	if n.parent.kind == kindList {
		return append(n.parent.path(), step{index: n.index, isIndex: true})
	}
	return append(n.parent.path(), step{key: n.key})
}

// toAny returns the value as encoding/json would decode it. If leaf is not nil, it may supply the value of any node.
func (n *node) toAny(leaf func(*node) (any, bool)) any {
	if leaf != nil {
		if v, ok := leaf(n); ok {
			return v
		}
	}
	switch n.kind {
	case kindObject:
		object := make(map[string]any, len(n.children))
		for _, child := range n.children {
			object[child.key] = child.toAny(leaf)
		}
		return object
	case kindList:
		list := make([]any, len(n.children))
		for i, child := range n.children {
			list[i] = child.toAny(leaf)
		}
		return list
	case kindNull:
		return nil
	case kindBool:
		return n.text == "true"
	case kindNumber:
		if json.Valid([]byte(n.text)) {
			return json.Number(n.text)
		}
	case kindString:
	}
	return n.text
}
