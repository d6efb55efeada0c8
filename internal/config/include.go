package config

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"chela/internal/base/fspath"
	"chela/internal/base/texts"
	"chela/internal/config/json5"
)

const (
	includeKey      = "$include"
	maxIncludeDepth = 10
	// includeCost is the least that an included file counts towards maxBytes. It limits how many times small files
	// can include each other.
	includeCost = 4 << 10
)

// treeLoader is the step of a load that parses the files and merges them into one tree of nodes.
type treeLoader struct{ *loader }

// loadTree reads the config and the files that it includes. It returns nil if any is unusable.
func (l treeLoader) loadTree() *node {
	path := l.cfg.Paths.Config
	data, ok := l.readOptional(path)
	if !ok {
		return nil
	}
	l.includedBytes = len(data)
	root := l.parse(path, data, nil)
	if root != nil && root.kind != kindObject {
		l.fail(root, "the config must be an object in braces, not %s", root.kind)
	}
	if len(l.errors.list) > 0 {
		return nil
	}
	return root
}

// parse builds the tree of one file. chain lists the files that led to it.
func (l treeLoader) parse(path string, data []byte, chain []string) *node {
	text, err := texts.Decode(data)
	if err != nil {
		l.errors.add(Problem{File: path, Message: err.Error()})
		return nil
	}
	file := &source{path: path, data: data, text: text}
	value, err := json5.Parse(file.text)
	if syntax, ok := errors.AsType[*json5.SyntaxError](err); ok {
		l.errors.add(Problem{File: path, Line: syntax.Line, Message: syntax.Message})
		return nil
	}
	if value == nil {
		// An empty file counts as {}, which gives an edit somewhere to go.
		if file.text != "" && !strings.HasSuffix(file.text, "\n") {
			file.text += "\n"
		}
		file.text += "{}\n"
		value, _ = json5.Parse(file.text)
	}
	file.root = value
	return l.build(location{file: file, value: value}, append(slices.Clip(chain), path))
}

func (l treeLoader) build(at location, chain []string) *node {
	v := at.value
	n := &node{location: at, entry: at, kind: kind(v.Kind), key: v.Key, text: v.Text, line: v.Line}
	var base *node
	for _, child := range v.Children {
		if child.Key != includeKey {
			n.addChild(l.build(location{at.file, child, v}, chain))
			continue
		}
		names := []*json5.Value{child}
		if child.Kind == json5.Array {
			names = child.Children
		}
		for _, name := range names {
			base = merge(base, l.include(at.file, name, chain))
		}
	}
	switch {
	case base == nil:
		return n
	case len(n.children) == 0:
		base.key, base.entry = n.key, at
		return base
	case base.kind == kindObject:
		return merge(base, n)
	}
	l.errors.add(Problem{File: at.file.path, Line: v.Line, Key: includeKey,
		Message: "a file that is included beside other keys must hold an object"})
	return n
}

func (l treeLoader) include(from *source, name *json5.Value, chain []string) *node {
	refuse := func(why string) *node {
		l.errors.add(Problem{File: from.path, Line: name.Line, Key: includeKey, Message: why})
		return nil
	}
	if name.Kind != json5.String || name.Text == "" {
		return refuse("must be a file's name or a list of them")
	}
	if l.includedBytes > maxBytes {
		return nil // already reported
	}
	l.includedBytes += includeCost
	path, err := l.cfg.Paths.resolve(name.Text, filepath.Dir(from.path))
	var data []byte
	switch folder := filepath.Dir(l.cfg.Paths.Config); {
	case err != nil:
	case !fspath.Within(fspath.Resolved(folder), fspath.Resolved(path)):
		err = errors.New("is outside the config's folder; move it into " + folder)
	case slices.Contains(chain, path):
		err = errors.New("includes itself, directly or through other files")
	case len(chain) > maxIncludeDepth:
		err = errors.New("is included more than 10 files deep")
	default:
		data, err = l.read(path)
	}
	if l.includedBytes += max(len(data)-includeCost, 0); err == nil && l.includedBytes > maxBytes {
		err = errors.New("takes the config past the limit of 4 MiB in all")
	}
	if err != nil {
		return refuse(texts.Line(name.Text, 200) + " " + err.Error())
	}
	return l.parse(path, data, chain)
}

// merge combines over with base. Objects are merged key by key, lists are joined, and any other value is replaced.
func merge(base, over *node) *node {
	if over == nil {
		return base
	}
	if base == nil || base.kind != over.kind || over.kind != kindObject && over.kind != kindList {
		return over
	}
	children := base.children
	earlier := map[string]int{}
	if over.kind == kindObject {
		for i, child := range children {
			earlier[child.key] = i
		}
	}
	for _, child := range over.children {
		if i, ok := earlier[child.key]; ok {
			children[i] = merge(children[i], child)
		} else {
			children = append(children, child)
		}
	}
	over.children, over.merged = children[:0], true
	for _, child := range children {
		over.addChild(child)
	}
	return over
}
