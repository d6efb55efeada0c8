package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/gofrs/flock"

	"chela/internal/config/json5"
)

// Written is a config as its files have it: nothing is checked, expanded or filled in.
type Written struct {
	Text  string       // of the main file, with {} added if it holds no value
	Whole *json5.Value // with what it includes, and of a repeated key only the last
}

// ReadWritten reads the config that env points to. The error is an *Error.
func ReadWritten(env Env) (Written, error) {
	paths, err := FindPaths(env)
	if err != nil {
		return Written{}, refusal("", "%v", err)
	}
	l := &loader{cfg: &Config{Paths: paths}}
	root := l.loadTree()
	if root == nil {
		return Written{}, l.err()
	}
	main := root.entry.file
	return Written{Text: main.text, Whole: root.written()}, nil
}

func (n *node) written() *json5.Value {
	v, inForce := &json5.Value{Kind: json5.Kind(n.kind), Key: n.key, Text: n.text}, lastByKey(n)
	for _, child := range n.children {
		if n.kind == kindList || inForce[child.key] == child {
			v.Children = append(v.Children, child.written())
		}
	}
	return v
}

// Rewrite replaces the main file, unless it has changed since it was read as old.
func Rewrite(env Env, old Written, text string) error {
	paths, err := FindPaths(env)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(paths.Config), 0o700)
	}
	if err != nil {
		return err
	}
	lock := flock.New(paths.Config + ".lock")
	if err := lock.Lock(); err != nil {
		return fmt.Errorf("cannot lock the config: %w", err)
	}
	defer lock.Close()
	if now, err := ReadWritten(env); err != nil || now.Text != old.Text {
		return errors.New("the config was edited meanwhile; try again")
	}
	before, _ := os.ReadFile(paths.Config) // there may be none
	_, err = (&edit{before: map[string][]byte{paths.Config: before}, drafts: map[string][]byte{paths.Config: []byte(text)}}).save()
	return err
}

// Trial loads drafts of a config without saving them. Each secret is fetched once for all of them.
type Trial struct {
	Env    Env
	Dotenv []byte // in place of the state folder's .env

	resolved map[reference]resolution
}

// Finding is a problem of a draft, with what it comes to.
type Finding struct {
	Problem
	Fatal   bool // the draft does not load
	Ignored bool // the setting has no effect
	Access  bool // doing without the setting could widen access
}

// Load returns the config that text would give. With a fatal finding it is incomplete.
func (t *Trial) Load(text string) (*Config, []Finding) {
	paths, _ := FindPaths(t.Env) // the load reports it
	if t.resolved == nil {
		t.resolved = map[reference]resolution{}
	}
	l := newLoader(t.Env, map[string][]byte{paths.Config: []byte(text), filepath.Join(paths.State, ".env"): t.Dotenv})
	l.resolved = t.resolved
	l.load()
	var findings []Finding
	for _, p := range l.errors.report(&l.secrets) {
		findings = append(findings, Finding{Problem: p, Fatal: true, Access: l.schema.guards(p.Key)})
	}
	for _, p := range l.cfg.Warnings {
		ignored := p.File == paths.Config && (p.Typo || strings.HasSuffix(p.Message, "so it is ignored"))
		findings = append(findings, Finding{Problem: p, Ignored: ignored})
	}
	return l.cfg, slices.DeleteFunc(findings, func(f Finding) bool { return f.File == "" && f.Key == "" && !f.Fatal })
}

// guards reports whether a key is about access. One that the schema lacks may be.
func (s schema) guards(key string) bool {
	path, err := parsePath(key)
	t, f := reflect.TypeFor[Config](), field{}
	for _, at := range path {
		switch t.Kind() {
		case reflect.Struct:
			inner, ok := s.lookup(t, at.key)
			if !ok {
				return true
			}
			f, t = inner.under(f), indirect(inner.typ)
		case reflect.Map, reflect.Slice:
			t = indirect(t.Elem())
		default:
			return f.access
		}
	}
	return f.access || err != nil
}
