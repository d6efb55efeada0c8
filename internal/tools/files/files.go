// Package files holds the tools that read, change and search files.
package files

import (
	"context"

	"chela/internal/config"
	"chela/internal/core/tool"
	"chela/internal/host/sandbox"
	"chela/internal/tools/toolkit"
)

// Declared lists the tools of this package.
var Declared = tool.Catalog{readTool, writeTool, editTool, globTool, grepTool}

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
		toolkit.Bind(readTool, d.read),
		d.guarded(toolkit.Bind(writeTool, d.write)),
		d.guarded(toolkit.Bind(editTool, d.edit)),
		toolkit.Bind(globTool, d.glob),
		toolkit.Bind(grepTool, d.grep),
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
