package config

import (
	"slices"
	"strings"
)

const maxRenames = 100 // each one loads the config again

// KeyRename is a key in the config that should have another name.
type KeyRename struct {
	File string
	Line int
	Key  string // the whole key, as it is written
	To   string // its last part, as it should be
	// Typo is false for an older name, which works as it is.
	Typo bool

	at location
}

// suggestRename records that n's key should be renamed to to. It does nothing if that name is taken or the key is not
// in any file.
func (d decoder) suggestRename(n *node, to string, typo bool) {
	at := n.entry
	if at.value != nil && at.value.Key == n.key && n.parent.last(func(other *node) bool { return other != n && (strings.EqualFold(other.key, to) || other.key == n.key) }) == nil {
		d.renames = append(d.renames, KeyRename{at.file.path, at.value.Line, n.path().String(), to, typo, at})
	}
}

// suggestTypo suggests a rename if n's key is one letter away from exactly one known key, and that key is one that
// chela reads.
func (d decoder) suggestTypo(n *node, ours, others []string) {
	const shortest = 3
	near := slices.DeleteFunc(slices.Concat(ours, others), func(name string) bool { return !oneTypoApart(strings.ToLower(n.key), strings.ToLower(name)) })
	slices.Sort(near)
	if near = slices.Compact(near); len(near) == 1 && len(n.key) >= shortest && slices.Contains(ours, near[0]) {
		d.suggestRename(n, near[0], true)
	}
}

// FixKeyNames renames the keys that have an older name or an obvious typo. It keeps values and comments, and skips
// any rename that would stop the config from loading. With save false it only lists the renames.
func FixKeyNames(env Env, registry Registry, save bool) (done []KeyRename, err error) {
	if save {
		unlock, err := lockConfig(env)
		if err != nil {
			return nil, err
		}
		defer unlock()
	}
	first := loadWithoutPrograms(env, registry, nil) // names do not depend on a secret's value
	e := &edit{env: env, current: first, drafts: map[string][]byte{}, before: map[string][]byte{}}
	tried := map[string]bool{}
	for range maxRenames {
		i := slices.IndexFunc(e.current.renames, func(r KeyRename) bool { return !tried[r.Key] })
		if i < 0 {
			break
		}
		r, was := e.current.renames[i], e.current
		tried[r.Key] = true
		if err := e.stage(r.at.file, r.at.file.editor().Rename(r.at.value, r.To)); err != nil || was.err() == nil && e.current.err() != nil {
			e.current, e.drafts[r.File] = was, r.at.file.data
			continue
		}
		done = append(done, r)
	}
	if save {
		_, err = e.save()
	}
	return done, err
}
