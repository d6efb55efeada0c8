package files

import (
	"bytes"
	"cmp"
	"context"
	_ "embed" // the description
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"chela/internal/config"
	"chela/internal/core/llm"
	"chela/internal/core/tool"
	"chela/internal/host/sandbox"
	"chela/internal/tools/toolkit"
)

//go:embed patch.md
var patchDescription string

var patchTool = toolkit.Declare("apply_patch", patchDescription, patchSchema, tool.Traits{
	Group: tool.GroupFS, Profiles: tool.Coding, Risk: tool.HighRisk, Priority: 95, Kind: tool.KindEdit, Icon: "pencil",
	Paths: patchPaths, GoesWith: writeTool.Name, Keywords: "patch diff apply hunk 补丁",
})

const patchSchema = `{"type":"object","properties":{"input":{"type":"string"},` + encodingProperty + `},"required":["input"]}`

type patchArgs struct{ Input, Encoding string }

// PatchTools returns apply_patch if a model is to have it, and otherwise nothing.
func PatchTools(place tool.Place, cfg config.FS, patch config.ApplyPatch, model llm.Model, box *sandbox.Box) []tool.Tool {
	listed := slices.ContainsFunc(patch.AllowModels, func(entry string) bool {
		return strings.EqualFold(strings.TrimSpace(entry), model.ID) || strings.EqualFold(strings.TrimSpace(entry), model.Ref())
	})
	if !patch.Enabled || !listed && (len(patch.AllowModels) > 0 || !knowsPatches(model.ID)) {
		return nil
	}
	fsys := &fileSystem{place: place, workspaceOnly: cfg.WorkspaceOnly || patch.WorkspaceOnly, box: box}
	return []tool.Tool{fsys.confined(toolkit.Bind(patchTool, fsys.applyPatch))}
}

// knowsPatches reports whether a model is one of OpenAI's from GPT-4.1 on, whoever serves it.
func knowsPatches(id string) bool {
	name := strings.TrimPrefix(strings.ToLower(id[strings.LastIndexByte(id, '/')+1:]), "openai.")
	version, isGPT := strings.CutPrefix(name, "gpt-")
	return isGPT && version != "" && version[0] >= '5' && version[0] <= '9' ||
		slices.ContainsFunc([]string{"gpt-4.1", "gpt-oss", "o3", "o4-", "codex-"}, func(start string) bool { return strings.HasPrefix(name, start) })
}

// patchPaths returns the files that a call names. A patch that cannot be parsed changes none.
func patchPaths(arguments json.RawMessage) []string {
	sections, _ := parsePatch(gjson.GetBytes(arguments, "input").Str)
	return pathsOf(sections)
}

func pathsOf(sections []filePatch) (paths []string) {
	for _, s := range sections {
		if paths = append(paths, s.path); s.moveTo != "" {
			paths = append(paths, s.moveTo)
		}
	}
	return paths
}

func (fsys *fileSystem) applyPatch(ctx context.Context, args patchArgs, _ tool.Call) (tool.Result, error) {
	changes, report, unlock, err := fsys.planPatch(ctx, args)
	if err != nil {
		return tool.Result{}, fmt.Errorf("no file was changed: %w", err)
	}
	defer unlock()
	if err := changes.commit(); err != nil {
		return tool.Result{}, err
	}
	named, _ := namedFormat(args.Encoding) // planPatch has checked it
	var diffs []fileDiff
	for _, f := range changes.files {
		diffs = append(diffs, diffOf(ctx, strings.TrimPrefix(f.path, fsys.place.Workspace+string(filepath.Separator)), f.path, named, f.old, f.data))
	}
	return changed(report, diffs...), nil
}

// planPatch checks and locks every path, and works out the files' new content without writing any.
func (fsys *fileSystem) planPatch(ctx context.Context, args patchArgs) (changes *fileChanges, report string, unlock func(), err error) {
	sections, err := parsePatch(args.Input)
	named, encodingErr := namedFormat(args.Encoding)
	if err = errors.Join(err, encodingErr); err != nil {
		return nil, "", nil, err
	}
	resolved, all := map[string]string{}, []string{}
	for _, path := range pathsOf(sections) {
		if resolved[path], err = fsys.resolve(path, sandbox.Write); err != nil {
			return nil, "", nil, err
		} else if os.IsPathSeparator(path[len(path)-1]) {
			return nil, "", nil, fmt.Errorf("%s names a folder; add the file's name", path)
		}
		all = append(all, resolved[path])
	}
	if unlock, err = toolkit.LockAll(ctx, all); err != nil {
		return nil, "", nil, err
	}
	changes, lines := &fileChanges{}, []string{}
	for _, s := range sections {
		line, err := fsys.planSection(ctx, changes, s, named, resolved)
		if err != nil {
			unlock()
			return nil, "", nil, fmt.Errorf("%s: %w", s.path, err)
		}
		lines = append(lines, line)
	}
	return changes, strings.Join(lines, "\n"), unlock, nil
}

func (fsys *fileSystem) planSection(ctx context.Context, changes *fileChanges, s filePatch, named format, resolved map[string]string) (report string, err error) {
	file, err := changes.open(resolved[s.path])
	switch {
	case err != nil:
		return "", err
	case s.action == addFile:
		return planAdd(ctx, file, s, named)
	case !file.exists && file.info == nil:
		_, err = fsys.stat(file.path) // for its advice
		return "", cmp.Or(err, fs.ErrNotExist)
	case !file.exists:
		return "", errors.New("an earlier part of the patch removes it")
	case (s.action == deleteFile || s.moveTo != "") && fsys.isLink(s.path):
		return "", errors.New("it is a link; use exec to move or remove it")
	case s.action == deleteFile:
		file.exists, file.data = false, nil
		return "Deleted " + s.path + ".", nil
	}
	report = "Updated " + s.path + "."
	if len(s.hunks) > 0 {
		edited, summary, err := rewriteWith(ctx, named, file.data, func(doc document) ([]match, error) {
			return doc.matchHunks(ctx, s.hunks, toolkit.ScopeOf(ctx).Secrets)
		})
		switch {
		case err == nil:
			file.data, report = edited, "Updated "+s.path+": "+summary
		case !errors.Is(err, errNoChange):
			return "", err
		case s.moveTo == "":
			return "", errors.New("the hunks change nothing (line ends are kept; use exec to change them)")
		}
	}
	if s.moveTo == "" || resolved[s.moveTo] == file.path {
		return report, nil
	}
	target, err := changes.open(resolved[s.moveTo])
	if err != nil {
		return "", err
	} else if target.exists {
		return "", fmt.Errorf("%s exists already; delete it earlier in the patch if it is to be replaced", s.moveTo)
	}
	target.exists, target.data, target.mode, file.exists, file.data = true, file.data, file.mode, false, nil
	return report + " Moved it to " + s.moveTo + ".", nil
}

// planAdd makes a new file. Models also add a file that exists to rewrite it, which works as write does.
func planAdd(ctx context.Context, file *fileChange, s filePatch, named format) (report string, err error) {
	var b strings.Builder
	for _, line := range s.content {
		b.WriteString(line[1:] + "\n")
	}
	done, note := "Created ", ""
	if file.exists {
		done = "Replaced "
		file.data, note, err = replacement(ctx, bytes.NewReader(file.data), named, b.String())
	} else {
		file.data, err = named.withMark().encodeFile(b.String())
	}
	file.exists = true
	return done + s.path + "." + note + placeholderNote(b.String()), err
}

// isLink reports whether the last part of a path is a symbolic link.
func (fsys *fileSystem) isLink(path string) bool {
	path = toolkit.Absolute(fsys.place, path)
	dir, err := fsys.box.Resolve(filepath.Dir(path))
	if err != nil {
		return false
	}
	info, err := os.Lstat(filepath.Join(dir, filepath.Base(path)))
	return err == nil && info.Mode()&fs.ModeSymlink != 0
}
