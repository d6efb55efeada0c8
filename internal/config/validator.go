package config

import (
	"path/filepath"
	"reflect"
	"slices"
	"strings"
)

// Validator loads candidate texts of a config without saving them. It fetches each secret only once.
type Validator struct {
	env      Env
	registry Registry
	dotenv   []byte
	resolved map[reference]resolution
}

// NewValidator returns a Validator that reads dotenv in place of the state folder's .env.
func NewValidator(env Env, registry Registry, dotenv []byte) *Validator {
	return &Validator{env, registry, dotenv, map[reference]resolution{}}
}

// Finding is a problem in a candidate config, with its consequences.
type Finding struct {
	Problem
	Fatal         bool // the draft does not load
	Ignored       bool // the setting has no effect
	AffectsAccess bool // doing without the setting could widen access
	BadValue      bool // chela knows the key, but ignores it because of its value
	WantsList     bool // the key takes a list
}

// Load returns the config that text would give. With a fatal finding it is incomplete.
func (t *Validator) Load(text string) (*Config, []Finding) {
	paths, _ := FindPaths(t.env) // the load reports it
	l := newLoader(t.env, t.registry, map[string][]byte{paths.Config: []byte(text), filepath.Join(paths.State, ".env"): t.dotenv})
	l.resolved = t.resolved
	l.load()
	var findings []Finding
	for _, p := range l.errors.report(&l.secrets) {
		findings = append(findings, Finding{Problem: p, Fatal: true, AffectsAccess: !p.harmless && l.schema.affectsAccess(p.Key), WantsList: l.schema.takesList(p.Key)})
	}
	for _, p := range l.cfg.Warnings {
		ignored := p.File == paths.Config && (p.Typo || strings.HasSuffix(p.Message, "so it is ignored"))
		findings = append(findings, Finding{Problem: p, Ignored: ignored, BadValue: p.badValue, WantsList: l.schema.takesList(p.Key)})
	}
	return l.cfg, slices.DeleteFunc(findings, func(f Finding) bool { return f.File == "" && f.Key == "" && !f.Fatal })
}

// affectsAccess reports whether a key can affect access. An unknown key is assumed to.
func (s schema) affectsAccess(key string) bool {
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

func (s schema) takesList(key string) bool {
	path, _ := parsePath(key) // a malformed key has no type
	t := s.canonical(path)
	return t != nil && t.Kind() == reflect.Slice
}
