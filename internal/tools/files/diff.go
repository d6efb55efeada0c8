package files

import (
	"context"
	"encoding/json"
	"strings"

	"chela/internal/base/textdiff"
	"chela/internal/core/tool"
	"chela/internal/tools/toolkit"
)

// maxHunkBytes bounds the diffs of one call together, since they are stored with its result.
const maxHunkBytes = 64 << 10

// fileDiff is what a call did to one file. It is for people, and never reaches the model.
type fileDiff struct {
	Path    string `json:"path"`
	Added   int    `json:"added"` // lines, counted before any were left out
	Removed int    `json:"removed"`
	Hunks   string `json:"hunks,omitempty"`
	LeftOut string `json:"leftOut,omitempty"` // why Hunks is empty, or not whole
}

// diffOf compares the bytes that a file had with those that it has now. path is the file's real path, and name is
// what the call names it.
func diffOf(ctx context.Context, name, path string, named format, before, after []byte) fileDiff {
	d := fileDiff{Path: name}
	if max(len(before), len(after)) > textdiff.MaxBytes {
		d.LeftOut = "the file is too large to compare"
		return d
	}
	oldFormat, newFormat := named.detect(before), named.detect(after)
	if oldFormat.binary || newFormat.binary {
		d.LeftOut = "the file is not text, or was not"
		return d
	}
	oldText, newText, secrets := oldFormat.lossy(before), newFormat.lossy(after), toolkit.ScopeOf(ctx).Secrets
	// Whole texts are masked, since a hunk could hold part of a secret that spans lines.
	d.Hunks = textdiff.Hunks(secrets.Mask(oldText), secrets.Mask(newText))
	d.Added, d.Removed = strings.Count(d.Hunks, "\n+"), strings.Count(d.Hunks, "\n-")
	if textdiff.NamedForKeys(path) || textdiff.NamedForKeys(name) || textdiff.HoldsPrivateKey(oldText) || textdiff.HoldsPrivateKey(newText) {
		d.Hunks, d.LeftOut = "", "the file may hold keys"
	}
	return d
}

// changed makes the result of a call that has changed files.
func changed(report string, diffs ...fileDiff) tool.Result {
	room := maxHunkBytes
	for i := range diffs {
		d := &diffs[i]
		if len(d.Hunks) > room {
			d.Hunks, d.LeftOut = d.Hunks[:strings.LastIndexByte(d.Hunks[:room], '\n')+1], "the change is too long"
		}
		room -= len(d.Hunks)
	}
	result := tool.Text(report)
	result.Details, _ = json.Marshal(map[string]any{"diffs": diffs}) // numbers and strings always encode
	return result
}
