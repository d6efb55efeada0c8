package attempt

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"chela/internal/base/fspath"
	"chela/internal/core/llm"
	"chela/internal/core/tool"
	"chela/internal/host/workspace"
	"chela/internal/tools/toolkit"
	"chela/internal/tools/toolpool"
)

// worksElsewhere reports whether the run works in another folder than the agent's home workspace, such as a repository.
func (a *attempt) worksElsewhere() bool {
	dir := a.in.Options.Workspace
	return dir != "" && fspath.Resolved(dir) != fspath.Resolved(a.Agent.Workspace)
}

// notesAtHome returns a hook that points a file tool at the home workspace when it names one of the agent's own notes
// by a relative path. The prompt gives the full paths, but models write MEMORY.md from habit, and memory_search names
// its results that way.
func notesAtHome(place tool.Place) toolpool.Hook {
	return func(ctx context.Context, call tool.Call, next func(context.Context, tool.Call) tool.Result) tool.Result {
		if paths := toolkit.ScopeOf(ctx).Traits.Paths; paths != nil { // they are inside a text, such as a patch
			for _, path := range paths(call.Arguments) {
				if isOwnNote(place.Workspace, path, false) {
					return tool.Errorf("Nothing was changed. Your own %s is %s; use that path. For a file in the working folder, use ./%[1]s.",
						path, filepath.Join(place.HomeWorkspace, path))
				}
			}
		}
		var args map[string]json.RawMessage
		path := gjson.GetBytes(call.Arguments, "path").Str
		if toolkit.ScopeOf(ctx).Traits.Group != tool.GroupFS || !isOwnNote(place.Workspace, path, gjson.GetBytes(call.Arguments, "append").Bool()) ||
			json.Unmarshal(call.Arguments, &args) != nil {
			return next(ctx, call)
		}
		args["path"], _ = json.Marshal(filepath.Join(place.HomeWorkspace, path)) // a string always encodes
		call.Arguments, _ = json.Marshal(args)                                   // they were JSON
		result := next(ctx, call)
		note := fmt.Sprintf("[That is your own %s, in %s. For a file of that name in the working folder, use ./%[1]s.]", path, place.HomeWorkspace)
		result.Content = append(slices.Clip(result.Content), llm.Text(note))
		return result
	}
}

// isOwnNote reports whether a relative path means one of the agent's notes, and not a file of the project in dir. A
// project may have a MEMORY.md or a memory folder of its own, which can be read and edited but gets no notes appended.
func isOwnNote(dir, path string, appending bool) bool {
	first, rest, nested := strings.Cut(filepath.ToSlash(path), "/")
	switch {
	case !filepath.IsLocal(path) || !strings.EqualFold(filepath.Ext(path), ".md"):
		return false
	case !nested:
		return workspace.IsPersonal(path) && (appending || !fspath.Exists(filepath.Join(dir, path)))
	case first != "memory":
		return false
	}
	dated, _ := regexp.MatchString(`^\d{4}-\d\d-\d\d`, rest) // the pattern is valid
	return !fspath.Exists(filepath.Join(dir, first)) || dated && (appending || !fspath.Exists(filepath.Join(dir, path)))
}
