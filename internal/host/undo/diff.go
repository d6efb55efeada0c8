package undo

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"chela/internal/base/textdiff"
	"chela/internal/base/texts"
)

const maxPatchBytes = 2 << 20

// DiffRequest asks what one turn changed.
type DiffRequest struct {
	SessionKey string `json:"sessionKey,omitempty"` // as in Request
	// Back is 0 for the turn that an undo would take back, 1 for the one before it, and so on.
	Back int `json:"back,omitempty"`
	// Turn is the id of one of the session's turns, undone or not, in place of Back.
	Turn int64 `json:"turn,omitempty"`
	// MaxBytes lowers the limit on the patch, which is 2 MiB.
	MaxBytes int `json:"maxBytes,omitempty"`
}

// Diff is what one turn changed.
type Diff struct {
	Turn *Turn `json:"turn"` // nil if there is none
	// Patch is a unified diff, with a line of its own for each change that has no text to show.
	Patch      string     `json:"patch"`
	Omitted    int        `json:"omitted"` // how many paths the limit left out, in whole or in part
	NotCovered []Omission `json:"notCovered"`
	// Written has the real paths of the files that the turn made or changed. They are not masked.
	Written []string `json:"-"`
}

// Text formats the diff for people.
func (d Diff) Text() string {
	if d.Turn == nil {
		return "There is no such turn: none on record has changed a file, or fewer have."
	}
	text := "Changes of " + d.Turn.Title() + ":\n" + cmp.Or(strings.TrimSuffix(d.Patch, "\n"), "none that were recorded")
	if d.Omitted > 0 {
		text += "\nThe diff is cut here, with " + texts.Count(d.Omitted, "path") + " to go."
	}
	return text + omissions("Not covered", d.NotCovered, 10)
}

// Redaction says what a diff must not show, beside what is hidden from the agent.
type Redaction struct {
	Mask    func(string) string    // removes secrets from a text
	Private func(path string) bool // reports whether a file's text is not for these readers
}

// Diff returns what a turn changed.
func (s *Store) Diff(ctx context.Context, q DiffRequest, redactionFor func(Turn) Redaction) (Diff, error) {
	d := Diff{NotCovered: []Omission{}}
	if !s.exists() {
		return d, nil
	}
	err := s.transact(ctx, func(t *tx) error {
		t.endAbandoned()
		due := t.dueTurns(q.SessionKey, false)
		if q.Turn != 0 {
			due, q.Back = t.turns(withChanges+`AND id = ?2`, q.SessionKey, q.Turn), 0
		}
		if q.Back < 0 || q.Back >= len(due) {
			return nil
		}
		turn := due[q.Back].Turn
		rules, redact := s.rulesFor(turn, nil), redactionFor(turn)
		d.Turn, d.NotCovered = &turn, maskOmissions(t.gapsOf(turn, rules), redact.Mask)
		changes := slices.DeleteFunc(t.changesOf(turn.ID, false), func(c change) bool { return t.isHidden(c.path, rules) })
		withheld := map[digest]bool{} // so that a copy under another name is not shown either
		for _, c := range changes {
			if c.new.kind == kindFile {
				d.Written = append(d.Written, c.path)
			}
			if textdiff.NamedForKeys(c.path) || redact.Private(c.path) {
				withheld[c.old.hash], withheld[c.new.hash] = true, true
			}
		}
		delete(withheld, digest{})
		var patch strings.Builder
		limit := min(cmp.Or(max(q.MaxBytes, 0), maxPatchBytes), maxPatchBytes)
		for i, c := range changes {
			text := redact.Mask(t.patchOf(turn, c, redact.Mask, withheld))
			if room := limit - patch.Len(); len(text) > room {
				patch.WriteString(text[:strings.LastIndexByte(text[:room], '\n')+1])
				d.Omitted = len(changes) - i
				break
			}
			patch.WriteString(text)
		}
		d.Patch = patch.String()
		return nil
	})
	return d, err
}

// patchOf describes one change.
func (t *tx) patchOf(turn Turn, c change, mask func(string) string, withheld map[digest]bool) string {
	if c.old.kind != c.new.kind && c.old.kind != kindAbsent && c.new.kind != kindAbsent {
		return t.patchOf(turn, change{path: c.path, old: c.old}, mask, withheld) + t.patchOf(turn, change{path: c.path, new: c.new}, mask, withheld)
	}
	k := max(c.old.kind, c.new.kind)
	name, verb := turn.display(c.path, k == kindFolder), "Changed"
	oldName, newName := "a/"+strings.TrimPrefix(name, "/"), "b/"+strings.TrimPrefix(name, "/")
	if filepath.IsAbs(name) {
		oldName, newName = name, name
	}
	var mode string
	switch {
	case c.old.kind == kindAbsent:
		verb, oldName = "Created", "/dev/null"
	case c.new.kind == kindAbsent:
		verb, newName = "Deleted", "/dev/null"
	case c.old.mode != c.new.mode:
		mode = fmt.Sprintf("Changed the mode of %s from %v to %v\n", name, c.old.mode, c.new.mode)
	}
	line := func(note string) string { return mode + verb + " " + name + note + "\n" }
	switch {
	case c.old.sameContent(c.new):
		return mode
	case k == kindFolder:
		return line("")
	case withheld[c.old.hash] || withheld[c.new.hash]:
		return line(" (not shown: it may hold keys or private notes)")
	}
	before, whyNot := t.textOf(c.old)
	after, whyNotAfter := t.textOf(c.new)
	if whyNot = cmp.Or(whyNot, whyNotAfter); whyNot != "" {
		return line(" (not shown: " + whyNot + ")")
	}
	if k == kindLink {
		return line(fmt.Sprintf(", a link to %q", cmp.Or(after, before)))
	}
	// Whole texts are masked, since a hunk could hold part of a secret that spans lines.
	if hunks := textdiff.Hunks(mask(before), mask(after)); hunks != "" {
		return mode + "--- " + oldName + "\n+++ " + newName + "\n" + hunks
	}
	return line(" (no text to show)")
}

// textOf returns the text that a state stands for, or the reason why it is not shown.
func (t *tx) textOf(s state) (text, whyNot string) {
	switch {
	case s.kind == kindAbsent:
		return "", ""
	case s.size > textdiff.MaxBytes:
		return "", "it is too large"
	case !s.hasCopy():
		return "", "there is no copy"
	}
	data, err := t.loadContent(s.hash)
	if err != nil {
		return "", err.Error()
	}
	switch text, err = texts.Decode(data); {
	case err != nil || strings.ContainsRune(text, 0):
		return "", "it is not Unicode text"
	case textdiff.HoldsPrivateKey(text):
		return "", "it holds a private key"
	}
	return text, ""
}
