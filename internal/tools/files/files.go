// Package files holds the tools that read, change and search files.
package files

import (
	_ "embed" // the tools' descriptions

	"chela/internal/config"
	"chela/internal/tool"
	"chela/internal/tools/toolkit"
)

var (
	//go:embed read.md
	readDescription string
	//go:embed write.md
	writeDescription string
	//go:embed edit.md
	editDescription string
	//go:embed glob.md
	globDescription string
	//go:embed grep.md
	grepDescription string
)

// disk is the file system as one run may use it.
type disk struct {
	place         tool.Place
	workspaceOnly bool
}

// Tools returns read, write, edit, glob and grep.
func Tools(place tool.Place, cfg config.FS) []tool.Tool {
	d := &disk{place: place, workspaceOnly: cfg.WorkspaceOnly}
	return []tool.Tool{
		readOnly(toolkit.Define("read", readDescription, readSchema, d.read)),
		toolkit.Define("write", writeDescription, writeSchema, d.write),
		toolkit.Define("edit", editDescription, editSchema, d.edit),
		readOnly(toolkit.Define("glob", globDescription, globSchema, d.glob)),
		readOnly(toolkit.Define("grep", grepDescription, grepSchema, d.grep)),
	}
}

func readOnly(t tool.Tool) tool.Tool {
	t.ReadOnly = true
	return t
}
