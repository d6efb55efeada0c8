package config

import (
	"errors"
	"os"

	"chela/internal/base/texts"
	"chela/internal/config/json5"
)

// Raw is a config as it is written in its files. Nothing in it is checked, expanded or filled in.
type Raw struct {
	Text   string       // the main file's text, with {} added if it holds no value
	Merged *json5.Value // the config with its includes; of a repeated key, only the last value is kept
}

// ReadRaw reads the config that env points to. The error is an *Error.
func ReadRaw(env Env) (Raw, error) {
	paths, err := FindPaths(env)
	if err != nil {
		return Raw{}, newError("", "%v", err)
	}
	l := treeLoader{&loader{cfg: &Config{Paths: paths}}}
	root := l.loadTree()
	if root == nil {
		return Raw{}, l.err()
	}
	return Raw{Text: root.entry.file.text, Merged: root.toRaw()}, nil
}

func (n *node) toRaw() *json5.Value {
	v, effective := &json5.Value{Kind: json5.Kind(n.kind), Key: n.key, Text: n.text}, lastByKey(n)
	for _, child := range n.children {
		if n.kind == kindList || effective[child.key] == child {
			v.Children = append(v.Children, child.toRaw())
		}
	}
	return v
}

// Rewrite replaces the main file, unless it has changed since it was read as old.
func Rewrite(env Env, old Raw, text string) error {
	unlock, err := lockConfig(env)
	if err != nil {
		return err
	}
	defer unlock()
	paths, _ := FindPaths(env) // lockConfig has just succeeded in finding them
	if now, err := ReadRaw(env); err != nil || now.Text != old.Text {
		return errors.New("the config was edited meanwhile; try again")
	}
	before, _ := os.ReadFile(paths.Config) // there may be none
	_, err = (&edit{before: map[string][]byte{paths.Config: before}, drafts: map[string][]byte{paths.Config: texts.EncodeLike(before, text)}}).save()
	return err
}
