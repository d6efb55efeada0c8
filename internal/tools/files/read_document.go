package files

import (
	"context"
	"fmt"
	"io"
	"io/fs"

	documents "chela/internal/core/document"
	"chela/internal/core/document/excerpt"
	"chela/internal/core/tool"
	"chela/internal/tools/toolkit"
)

// readDocument reads a part of a PDF or an Office file.
func (fsys *fileSystem) readDocument(ctx context.Context, in io.Reader, info fs.FileInfo, args readArgs, limits toolkit.Limits) (tool.Result, error) {
	if info.Size() > documents.MaxFileBytes {
		return tool.Result{}, fmt.Errorf("%s: %w", args.Path, documents.ErrTooLarge)
	}
	data, err := io.ReadAll(io.LimitReader(in, documents.MaxFileBytes+1))
	if err != nil {
		return tool.Result{}, err
	}
	part, err := documents.Reader{CacheDir: fsys.place.CacheDir}.Read(ctx, data, excerpt.Request{
		Selection: args.Selection, Offset: args.Offset, Limit: args.Limit, MaxBytes: limits.Bytes, MaxLines: limits.Lines, Pictures: fsys.place.Images,
	})
	if err != nil {
		return tool.Result{}, fmt.Errorf("%s: %w", args.Path, err)
	}
	if part.Next != "" {
		part.Text += "\n\n[There is more. Go on with " + part.Next + ".]"
	}
	result := tool.Text(part.Text)
	result.Content = append(result.Content, part.Pictures...)
	return result, nil
}
