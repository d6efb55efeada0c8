package files

import (
	"bytes"
	"context"
	_ "embed" // the description
	"errors"
	"fmt"
	"io"
	"strings"

	"chela/internal/base/secret"
	"chela/internal/base/texts"
	"chela/internal/core/tool"
	"chela/internal/host/sandbox"
	"chela/internal/tools/toolkit"
)

//go:embed edit.md
var editDescription string

var editTool = toolkit.Declare("edit", editDescription, editSchema, tool.Traits{
	Group: tool.GroupFS, Profiles: tool.Coding | tool.Simple, Risk: tool.MediumRisk, Priority: tool.AlwaysListed,
	Kind: tool.KindEdit, MainArgument: "path", Icon: "pencil",
	Keywords: "change modify replace fix update rename correct typo patch refactor line file 修改 编辑 替换 更改 改成 改为 修复 错别字 重构 文件",
})

const editSchema = `{"type":"object","properties":{"path":{"type":"string"},"edits":{"type":"array","minItems":1,"items":{"type":"object",` +
	`"properties":{"oldText":{"type":"string"},"newText":{"type":"string"},"replaceAll":{"type":"boolean"}},` +
	`"required":["oldText","newText"]}},` + encodingProperty + `},"required":["path","edits"]}`

type editArgs struct {
	Path, Encoding string
	Edits          []edit
}

type edit struct {
	OldText, NewText string
	ReplaceAll       bool
}

func (fsys *fileSystem) edit(ctx context.Context, args editArgs, _ tool.Call) (tool.Result, error) {
	result, err := fsys.applyEdits(ctx, args)
	if err != nil {
		return tool.Result{}, fmt.Errorf("%s was not changed: %w", args.Path, err)
	}
	return result, nil
}

func (fsys *fileSystem) applyEdits(ctx context.Context, args editArgs) (tool.Result, error) {
	path, err := fsys.resolve(args.Path, sandbox.Write)
	if err != nil {
		return tool.Result{}, err
	}
	named, err := namedFormat(args.Encoding)
	if err != nil {
		return tool.Result{}, err
	}
	if _, err := fsys.stat(path); err != nil {
		return tool.Result{}, err
	}
	unlock, err := toolkit.Lock(ctx, path)
	if err != nil {
		return tool.Result{}, err
	}
	defer unlock()
	file, info, err := openToChange(path)
	if err != nil {
		return tool.Result{}, err
	}
	defer file.Close()
	if info.Size() > maxEditBytes {
		return tool.Result{}, fmt.Errorf("it is over the %d MiB that edit takes; use exec with a stream editor", maxEditBytes>>20)
	}
	data, err := io.ReadAll(io.LimitReader(file, 2*maxEditBytes))
	if err != nil {
		return tool.Result{}, err
	}
	edited, report, err := rewrite(ctx, named, data, args.Edits)
	if err != nil {
		return tool.Result{}, err
	}
	return changed("Edited "+args.Path+": "+report, diffOf(ctx, args.Path, path, named, data, edited)), replace(path, file, info, edited)
}

// rewrite applies edits to the bytes of a file, and reports the lines that changed.
func rewrite(ctx context.Context, named format, data []byte, edits []edit) (edited []byte, report string, err error) {
	return rewriteWith(ctx, named, data, func(doc document) ([]match, error) { return doc.match(ctx, edits, toolkit.ScopeOf(ctx).Secrets) })
}

var errNoChange = errors.New("newText is the same as oldText (edit keeps line ends; use exec to change them)")

// rewriteWith is rewrite for any way of finding the changes in the file's text.
func rewriteWith(ctx context.Context, named format, data []byte, find func(document) ([]match, error)) (edited []byte, report string, err error) {
	f := named.detect(data)
	if f.binary {
		return nil, "", errBinary
	}
	text, err := f.decode(data)
	if err != nil {
		return nil, "", err
	}
	doc := newDocument(text, f.bareCR)
	matches, err := find(doc)
	if err != nil {
		return nil, "", err
	}
	var changes []change
	var starts []int
	note := ""
	for _, m := range matches {
		if strings.Contains(m.text, secret.Placeholder) && !strings.Contains(doc.text[m.start:m.end], secret.Placeholder) {
			if err := guardSecrets(ctx, doc.text, m.text); err != nil {
				return nil, "", err
			}
			note = placeholderNote(m.text)
		}
		changes, starts = append(changes, doc.restore(m.change)), append(starts, m.start)
	}
	if edited, err = f.encodeFile(splice(text, changes)); err != nil {
		return nil, "", err
	}
	if bytes.Equal(edited, data) {
		return nil, "", errNoChange
	}
	return edited, fmt.Sprintf("%s, at %s.%s", texts.Count(len(matches), "replacement"), doc.lineList(starts), note), nil
}

// splice applies changes, which must be sorted by position.
func splice(text string, changes []change) string {
	var out strings.Builder
	at := 0
	for _, c := range changes {
		out.WriteString(text[at:c.start])
		out.WriteString(c.text)
		at = c.end
	}
	out.WriteString(text[at:])
	return out.String()
}
