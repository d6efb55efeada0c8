package config

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"chela/internal/base/secret"
	"chela/internal/base/texts"
	"chela/internal/config/json5"
)

// Draft is the text of the config's files, for a person to edit. Each secret is replaced by a numbered placeholder,
// and is put back when the draft is saved.
type Draft struct {
	// Version identifies the contents of the files at the time that they were read.
	Version string      `json:"version"`
	Files   []DraftFile `json:"files"` // the config first, then what it includes
}

// DraftFile is one file of a Draft. Its lines end in LF, whatever they do on disk.
type DraftFile struct {
	Path string `json:"path"`
	Text string `json:"text"`
}

// Review lists what is wrong with a Draft. A draft with errors cannot be saved.
type Review struct {
	Errors   []Problem `json:"errors"`
	Warnings []Problem `json:"warnings"`
	// Stale says that the files have changed since the draft was read, and nothing was checked.
	Stale bool `json:"stale,omitempty"`
}

// Editor reads and saves drafts. It runs no secret provider's program, since a draft may be half typed.
type Editor struct {
	env      Env
	registry Registry
	known    *secret.Set
}

// NewEditor returns an editor for the config that env points to. It hides the known secrets as well as
// those that it recognizes in the files.
func NewEditor(env Env, registry Registry, known *secret.Set) Editor {
	return Editor{env, registry, known}
}

// snapshot holds the config's files as they are on disk, and the Draft made from them.
type snapshot struct {
	Draft
	data   map[string][]byte
	hidden []string // the secret behind each placeholder
	first  int      // the number of the first placeholder
	known  *secret.Set
	loaded *loader
}

func (e Editor) open() (*snapshot, error) {
	paths, err := FindPaths(e.env)
	if err != nil {
		return nil, err
	}
	// Only the config and its includes may be shown. Reading just the tree keeps .env and files of secrets off the
	// list.
	tree := treeLoader{newLoader(e.env, e.registry, nil)}
	tree.cfg.Paths = paths
	tree.loadTree()
	o := &snapshot{data: map[string][]byte{}, known: e.known.Clone()}
	for _, path := range tree.cfg.Files {
		data, err := tree.read(path)
		text, notText := texts.Decode(data)
		if notText != nil {
			return nil, newError("", "%s: %v", path, notText) // saving it would lose the bytes that cannot be shown
		}
		if err == nil || errors.Is(err, fs.ErrNotExist) {
			o.data[path], o.Files = data, append(o.Files, DraftFile{Path: path, Text: text})
		} else if path == paths.Config {
			return nil, newError("", "%s %v", path, err)
		}
	}
	o.loaded = loadWithoutPrograms(e.env, e.registry, o.data)
	o.known.Add(o.loaded.cfg.Secrets...)
	version := sha256.New()
	for _, file := range o.Files {
		fmt.Fprintf(version, "%q %x\n", file.Path, sha256.Sum256(o.data[file.Path]))
	}
	// Each version numbers its placeholders differently. Text pasted from an older version is then refused, instead
	// of putting one secret in another's place.
	o.first = 10_000 + int(binary.BigEndian.Uint32(version.Sum(nil))%80_000)
	for i, file := range o.Files {
		o.Files[i].Text = o.redact(strings.ReplaceAll(file.Text, "\r\n", "\n"))
		// The placeholders are part of the version, since their numbers shift when another value becomes a secret.
		fmt.Fprintf(version, "%q\n", o.Files[i].Text)
	}
	o.Version = fmt.Sprintf("%.12x", version.Sum(nil))
	return o, nil
}

func (o *snapshot) redact(text string) string {
	var out strings.Builder
	done := 0
	for _, s := range secretSpans(text, o.known) {
		fmt.Fprintf(&out, "%s[secret hidden %d]", text[done:s.from], o.first+len(o.hidden))
		o.hidden, done = append(o.hidden, text[s.from:s.to]), s.to
	}
	return out.String() + text[done:]
}

// placeholderPattern also matches a placeholder that an edit has damaged, in which case the number is empty.
var placeholderPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\[secret hidden (\d+)\]|secret hidden`) })

// restore puts the secrets back in place of their placeholders. It refuses to put one where the next draft would show
// it.
func (o *snapshot) restore(file DraftFile) (string, []Problem) {
	var out strings.Builder
	var placed []span
	var wrong problems
	var lines []int
	done, line := 0, 1
	for _, at := range placeholderPattern().FindAllStringSubmatchIndex(file.Text, -1) {
		out.WriteString(file.Text[done:at[0]])
		line, done = line+strings.Count(file.Text[done:at[0]], "\n"), at[1]
		n, _ := strconv.Atoi(file.Text[max(at[2], 0):max(at[3], 0)]) // a damaged placeholder gives 0, which is out of range
		if n -= o.first; n < 0 || n >= len(o.hidden) {
			wrong.add(Problem{File: file.Path, Line: line, Message: "this stands for no secret; put it back as it was, or replace all of it with a new value"})
			continue
		}
		if out.Len() > maxBytes {
			return "", []Problem{{File: file.Path, Message: "is larger than the limit of 4 MiB"}}
		}
		placed, lines = append(placed, span{out.Len(), out.Len() + len(o.hidden[n])}), append(lines, line)
		out.WriteString(o.hidden[n])
	}
	text := out.String() + file.Text[done:]
	hidden := secretSpans(text, o.known)
	for i, p := range placed {
		for len(hidden) > 0 && hidden[0].to <= p.from {
			hidden = hidden[1:]
		}
		if len(hidden) == 0 || hidden[0].from >= p.to {
			wrong.add(Problem{File: file.Path, Line: lines[i], Message: "a hidden value would be shown here; keep it under a secret's key, remove it, or type the value itself"})
		}
	}
	return text, wrong.list
}

// Open returns the files, whether or not they load, and what is wrong with them.
func (e Editor) Open() (Draft, Review, error) {
	o, err := e.open()
	if err != nil {
		return Draft{}, Review{}, err
	}
	return o.Draft, o.review(o.loaded), nil
}

// review lists the problems of a loaded draft. A typo or an unknown provider counts as an error unless the files on
// disk have it too.
func (o *snapshot) review(l *loader) Review {
	// A message may quote a hidden value that the load did not recognise as a secret, so every hidden value is
	// masked.
	mask := o.known.Clone()
	mask.Add(o.hidden...)
	mask.Add(l.cfg.Secrets...)
	for name, value := range l.cfg.Env {
		if IsCredential(name) || value != l.cfg.ProcessEnv[name] {
			mask.Add(value)
		}
	}
	r := Review{Errors: append([]Problem{}, l.errors.report(mask)...), Warnings: []Problem{}}
	had := append(o.loaded.warnings.report(mask), o.loaded.cfg.modelProblems(mask)...)
	for _, p := range append(l.warnings.report(mask), l.cfg.modelProblems(mask)...) {
		if (p.Typo || p.Kind == UnknownProvider) && !slices.ContainsFunc(had, func(old Problem) bool { return idOf(old) == idOf(p) }) {
			r.Errors = append(r.Errors, p)
		} else {
			r.Warnings = append(r.Warnings, p)
		}
	}
	return r
}

// Check returns the problems that d has, without saving it.
func (e Editor) Check(d Draft) (Review, error) {
	_, review, err := e.prepare(d)
	return review, err
}

// Save writes the files that d changes, each with a backup, unless the review is stale or has errors.
func (e Editor) Save(d Draft) (review Review, saved bool, err error) {
	unlock, err := lockConfig(e.env)
	if err != nil {
		return review, false, err
	}
	defer unlock()
	change, review, err := e.prepare(d)
	if err != nil || review.Stale || len(review.Errors) > 0 {
		return review, false, err
	}
	_, err = change.save()
	return review, err == nil, err
}

func (e Editor) prepare(d Draft) (*edit, Review, error) {
	review := Review{Errors: []Problem{}, Warnings: []Problem{}}
	o, err := e.open()
	if err != nil {
		return nil, review, err
	}
	if review.Stale = d.Version != o.Version; review.Stale {
		return nil, review, nil
	}
	change := &edit{before: o.data, drafts: map[string][]byte{}}
	for _, file := range d.Files {
		before, ok := o.data[file.Path]
		switch {
		case !ok:
			return nil, review, newError("", "%s is not a file of the config", texts.Line(file.Path, 200))
		case len(file.Text) > maxBytes:
			return nil, review, newError("", "%s is larger than the limit of 4 MiB", file.Path)
		case slices.Contains(o.Files, file):
			continue
		case strings.TrimSpace(file.Text) == "":
			review.Errors = append(review.Errors, Problem{File: file.Path, Line: 1, Message: "is empty; write {} to return to the defaults"})
		}
		text, wrong := o.restore(file)
		if old, _ := texts.Decode(before); strings.Count(old, "\r\n")*2 > strings.Count(old, "\n") {
			text = strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\n", "\r\n")
		}
		change.drafts[file.Path], review.Errors = texts.EncodeLike(before, text), append(review.Errors, wrong...)
	}
	if len(review.Errors) > 0 {
		// A syntax error can also make a secret look misplaced. If there is one, it is the more useful error to
		// report.
		for _, file := range d.Files {
			l := treeLoader{newLoader(e.env, e.registry, nil)}
			if _, err := json5.Parse(file.Text); err != nil {
				l.parse(file.Path, []byte(file.Text), nil)
				review.Errors = l.errors.list
			}
		}
		return nil, review, nil
	}
	return change, o.review(loadWithoutPrograms(e.env, e.registry, change.drafts)), nil
}
