// Package files holds the tools that read, change and search files.
package files

import (
	"context"
	_ "embed" // the tools' descriptions

	"chela/internal/config"
	"chela/internal/core/tool"
	"chela/internal/host/sandbox"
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
	box           *sandbox.Box
}

// Tools returns read, write, edit, glob and grep, inside a sandbox unless box is nil.
func Tools(place tool.Place, cfg config.FS, box *sandbox.Box) []tool.Tool {
	d := &disk{place: place, workspaceOnly: cfg.WorkspaceOnly, box: box}
	return []tool.Tool{
		readOnly(toolkit.Define("read", readDescription, readSchema, d.read)),
		d.guarded(toolkit.Define("write", writeDescription, writeSchema, d.write)),
		d.guarded(toolkit.Define("edit", editDescription, editSchema, d.edit)),
		readOnly(toolkit.Define("glob", globDescription, globSchema, d.glob)),
		readOnly(toolkit.Define("grep", grepDescription, grepSchema, d.grep)),
	}
}

func (d *disk) guarded(t tool.Tool) tool.Tool {
	run := t.Run
	t.Run = func(ctx context.Context, call tool.Call) (result tool.Result, err error) {
		err = d.box.RunConfined(func() (err error) {
			result, err = run(ctx, call)
			return err
		})
		return result, err
	}
	return t
}

func readOnly(t tool.Tool) tool.Tool {
	t.ReadOnly = true
	return t
}
