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

// spot is a value in a file, with the object or list that holds it there.
type spot struct {
	file          *source
	value, holder *json5.Value
}

// node is a value of the config after its files are put together. Loading rewrites keys and text
// to their canonical form; the spots stay true to the files, for messages and edits.
type node struct {
	spot // value is nil for a node that an older spelling implies
	// entry is where the node's key is written. It differs from spot for a key that includes a file.
	entry spot

	key, text string
	line      int
	index     int
	parent    *node
	children  []*node

	used, unset []string // the variables that text refers to
	defaults    []string // what it gives after :- for them, as written

	kind     kind
	expanded bool
	ignored  bool // its value is bad, and only a warning was given
	merged   bool // it has parts from several files
	moved    bool // an older spelling, read through its copy elsewhere
	named    bool // the key is the user's own name for something, not a setting's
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

func (n *node) adopt(child *node) *node {
	child.parent, child.index = n, len(n.children)
	n.children = append(n.children, child)
	return child
}

// moveInto makes siblings count as members of the object beside them that key names. A member
// that is written there wins.
func moveInto(key string, nodes ...*node) {
	if len(nodes) == 0 {
		return
	}
	first := nodes[0]
	target := first.parent.find(key)
	if target == nil {
		target = first.parent.adopt(&node{spot: spot{file: first.file}, kind: kindObject, key: key, line: first.line})
	}
	taken := lastByKey(target)
	for _, n := range nodes {
		if twin := *n; target.kind == kindObject && taken[n.key] == nil {
			target.adopt(&twin)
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

// plain returns the value as encoding/json would decode it, with leaf choosing the scalars.
func (n *node) plain(leaf func(*node) (any, bool)) any {
	if leaf != nil {
		if v, ok := leaf(n); ok {
			return v
		}
	}
	switch n.kind {
	case kindObject:
		object := make(map[string]any, len(n.children))
		for _, child := range n.children {
			object[child.key] = child.plain(leaf)
		}
		return object
	case kindList:
		list := make([]any, len(n.children))
		for i, child := range n.children {
			list[i] = child.plain(leaf)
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
