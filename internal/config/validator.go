package config

import (
	"path/filepath"
	"reflect"
	"slices"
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
	errs := l.errors.report(&l.secrets)
	for i, p := range slices.Concat(errs, l.cfg.Warnings) {
		path, malformed := parsePath(p.Key)
		typ, access := l.schema.walk(path)
		f := Finding{Problem: p, Fatal: i < len(errs), BadValue: p.badValue, WantsList: typ != nil && typ.Kind() == reflect.Slice}
		f.AffectsAccess = f.Fatal && !p.harmless && (access || malformed != nil)
		f.Ignored = !f.Fatal && p.File == paths.Config && (p.Typo || p.Kind == Unsupported)
		if f.Fatal || p.Kind != TooMany {
			findings = append(findings, f)
		}
	}
	return l.cfg, findings
}
