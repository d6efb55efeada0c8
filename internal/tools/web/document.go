package web

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"

	"chela/internal/core/document"
	"chela/internal/core/document/excerpt"
	"chela/internal/core/tool"
	"chela/internal/tools/guard"
	"chela/internal/tools/toolkit"
)

// fetched is what an address gave: the text of a page, or a document that is converted one part at a time.
type fetched struct {
	origin   guard.Origin
	text     string // for a document, only the line with its address
	document []byte
}

const sizeKey = "tools.web.fetch.maxResponseBytes"

// readResponse reads a response's body up to one byte past its limit. A document is of no use in part, so it may be
// larger than a page unless the user has set a limit.
func (r request) readResponse(resp *http.Response) ([]byte, error) {
	limit, in := r.run.Agent.Tools.Web.Fetch.MaxResponseBytes, bufio.NewReader(resp.Body)
	if head, _ := in.Peek(document.HeadBytes); !isDocument(resp, head) { // an error comes again below
		return io.ReadAll(io.LimitReader(in, int64(limit)+1))
	}
	tooLarge := fmt.Errorf("the document is over the limit of %d bytes (%s); download it with a command, and use read", limit, sizeKey)
	if !r.run.Config.IsOn(sizeKey) {
		limit, tooLarge = document.MaxFileBytes, document.ErrTooLarge
	}
	if resp.ContentLength > int64(limit) {
		return nil, tooLarge
	}
	body, err := io.ReadAll(io.LimitReader(in, int64(limit)+1))
	if len(body) > limit {
		return nil, tooLarge
	}
	return body, err
}

// isDocument goes by the body's start, since servers often send documents as application/octet-stream.
func isDocument(resp *http.Response, head []byte) bool {
	name := resp.Request.URL.Path
	if kind := resp.Header.Get("Content-Type"); strings.HasPrefix(kind, "application/pdf") {
		name = ".pdf"
	} else if strings.Contains(kind, "officedocument") {
		name = ".docx"
	}
	return document.Is(name, head)
}

// readDocument converts a part of a downloaded document. Here offset counts lines.
func (r request) readDocument(ctx context.Context, got fetched, args fetchArguments, call tool.Call) (tool.Result, error) {
	limits := toolkit.LimitsFor(r.run.Place, call).Minus(600+len(got.text), 10)
	size := min(limits.Bytes, r.run.Agent.Tools.Web.Fetch.MaxChars)
	if args.MaxChars > 0 {
		size = min(size, args.MaxChars)
	}
	part, err := document.Reader{CacheDir: r.run.Place.CacheDir}.Read(ctx, got.document, excerpt.Request{
		Selection: args.Selection, Offset: args.Offset, MaxBytes: size, MaxLines: limits.Lines, Pictures: r.run.Place.Images,
	})
	if err != nil { // the error may name the document's sheets
		return tool.Errorf("%s", untrusted(got.text+"\nThe document cannot be read: "+err.Error())), ctx.Err()
	}
	if part.Next != "" { // this may name a sheet too
		part.Text += "\n\n[There is more. Call again with " + part.Next + ".]"
	}
	result := tool.Text(untrusted(toolkit.ScopeOf(ctx).Secrets.Mask(got.text + "\n" + part.Text)))
	result.Content = append(result.Content, part.Pictures...)
	return result, nil
}
