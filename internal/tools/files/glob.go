package files

import (
	"cmp"
	"context"
	_ "embed" // the description
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"chela/internal/core/tool"
	"chela/internal/host/sandbox"
	"chela/internal/tools/toolkit"
)

//go:embed glob.md
var globDescription string

var globTool = toolkit.Declare("glob", globDescription, globSchema, tool.Traits{
	Group: tool.GroupFS, Profiles: tool.Coding, Risk: tool.LowRisk, ReadOnly: true, Priority: 55,
	Kind: tool.KindSearch, MainArgument: "pattern", Icon: "search",
	Keywords: "find list locate files named filename extension folder directory 查找 列出 找出 文件名 后缀 扩展名 目录 文件夹 哪些文件 所有文件",
})

const globSchema = `{"type":"object","properties":{"pattern":{"type":"string","minLength":1},` +
	`"path":{"type":"string"},"includeIgnored":{"type":"boolean"},` +
	`"limit":{"type":"integer","minimum":0}},"required":["pattern"]}`

type globArgs struct {
	Pattern, Path  string
	IncludeIgnored bool
	Limit          int
}

func (fsys *fileSystem) glob(ctx context.Context, args globArgs, call tool.Call) (tool.Result, error) {
	pattern, err := namePattern(filepath.ToSlash(args.Pattern))
	if err != nil {
		return tool.Result{}, err
	}
	// The literal prefix of the pattern is the folder to search. It may be any folder that the run can read.
	base, pattern := doublestar.SplitPattern(pattern)
	if !filepath.IsAbs(base) && !strings.HasPrefix(base, "~") {
		base = filepath.Join(args.Path, base)
	}
	root, err := fsys.resolve(base, sandbox.Read)
	if err != nil {
		return tool.Result{}, err
	}
	if info, err := fsys.stat(root); err != nil {
		return tool.Result{}, err
	} else if !info.IsDir() {
		return tool.Result{}, fmt.Errorf("%s is not a folder; use read or grep on it", base)
	}
	ctx, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	found := searchResults{limits: toolkit.LimitsFor(fsys.place, call).Minus(noteBytes, 2), limit: cmp.Or(args.Limit, 500)}
	shown := fsys.displayPath(root)
	w := walker{includeIgnored: args.IncludeIgnored, visit: func(_, rel string, _ fs.DirEntry) bool {
		return !doublestar.MatchUnvalidated(pattern, rel) || found.add(path.Join(shown, rel), true)
	}}
	if !strings.Contains(pattern, "**") {
		w.maxDepth = strings.Count(pattern, "/") + 1
	}
	w.start(ctx, fsys, root)
	return tool.Text(found.report(ctx, &w, "No files match.")), nil
}

// namePattern validates a glob. A glob with no slash matches a name at any depth.
func namePattern(pattern string) (string, error) {
	if !doublestar.ValidatePattern(pattern) {
		return "", fmt.Errorf("%q is not a valid glob; close each [ and {, or escape it with a backslash", pattern)
	}
	// The matcher tries each combination of alternatives in turn.
	const maxCombinations = 1000
	combinations := 1
	for _, group := range strings.Split(pattern, "{")[1:] {
		if combinations *= strings.Count(group, ",") + 1; combinations > maxCombinations {
			return "", fmt.Errorf("the braces of that glob make more than %d combinations; use * or several calls", maxCombinations)
		}
	}
	if !strings.Contains(pattern, "/") {
		return "**/" + pattern, nil
	}
	if strings.HasSuffix(pattern, "/") {
		pattern += "**"
	}
	return strings.TrimPrefix(pattern, "./"), nil
}
