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
var Declared = tool.Catalog{readTool, writeTool, editTool, patchTool, globTool, grepTool}

// fileSystem is the file system with one run's restrictions applied.
type fileSystem struct {
	place         tool.Place
	workspaceOnly bool
	box           *sandbox.Box
}

// Tools returns read, write, edit, glob and grep, inside a sandbox unless box is nil.
func Tools(place tool.Place, cfg config.FS, box *sandbox.Box) []tool.Tool {
	fsys := &fileSystem{place: place, workspaceOnly: cfg.WorkspaceOnly, box: box}
	return []tool.Tool{
		toolkit.Bind(readTool, fsys.read),
		fsys.confined(toolkit.Bind(writeTool, fsys.write)),
		fsys.confined(toolkit.Bind(editTool, fsys.edit)),
		toolkit.Bind(globTool, fsys.glob),
		toolkit.Bind(grepTool, fsys.grep),
	}
}

func (fsys *fileSystem) confined(t tool.Tool) tool.Tool {
	run := t.Run
	t.Run = func(ctx context.Context, call tool.Call) (result tool.Result, err error) {
		err = fsys.box.RunConfined(func() (err error) {
			result, err = run(ctx, call)
			return err
		})
		return result, err
	}
	return t
}
