package files

import (
	"bufio"
	"bytes"
	"context"
	_ "embed" // the description
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"unicode/utf8"

	"chela/internal/base/texts"
	documents "chela/internal/core/document"
	"chela/internal/core/document/excerpt"
	"chela/internal/core/picture"
	"chela/internal/core/tool"
	"chela/internal/host/sandbox"
	"chela/internal/tools/toolkit"
)

//go:embed read.md
var readDescription string

var readTool = toolkit.Declare("read", readDescription, readSchema, tool.Traits{
	Group: tool.GroupFS, Profiles: tool.Coding | tool.Simple, Risk: tool.LowRisk, ReadOnly: true, Priority: tool.AlwaysListed,
	Kind: tool.KindRead, MainArgument: "path", Icon: "file-text",
	Keywords: "open view show display look see print contents file document image picture folder pdf docx xlsx pptx word excel spreadsheet slides 文档 表格 读取 阅读 读一下 查看 打开 看看 看一下 显示 内容 文件 图片",
})

const readSchema = `{"type":"object","properties":{"path":{"type":"string"},` +
	`"offset":{"type":"integer","minimum":0,"description":"First line, from 1"},` +
	`"limit":{"type":"integer","minimum":0},` +
	`"column":{"type":"integer","minimum":0,"description":"First byte of a long line"},` + encodingProperty + "," + documents.SchemaProperties + `},"required":["path"]}`

type readArgs struct {
	excerpt.Selection
	Path, Encoding        string
	Offset, Limit, Column int
}

const (
	noteBytes     = 160      // room for the note that ends a page
	maxCountBytes = 32 << 20 // the lines of a larger file are not counted for that note
)

func (fsys *fileSystem) read(ctx context.Context, args readArgs, call tool.Call) (tool.Result, error) {
	path, err := fsys.resolve(args.Path, sandbox.Read)
	if err != nil {
		return tool.Result{}, err
	}
	named, err := namedFormat(args.Encoding)
	if err != nil {
		return tool.Result{}, err
	}
	info, err := fsys.stat(path)
	if err != nil {
		return tool.Result{}, err
	}
	limits := toolkit.LimitsFor(fsys.place, call).Minus(noteBytes, 2)
	if info.IsDir() {
		return listFolder(ctx, path, args, limits)
	}
	file, _, err := openRegular(path, os.O_RDONLY)
	if err != nil {
		return tool.Result{}, err
	}
	defer file.Close()
	defer context.AfterFunc(ctx, func() { _ = file.Close() })()
	in := bufio.NewReaderSize(file, sampleBytes)
	sample, err := in.Peek(sampleBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return tool.Result{}, err
	}
	if media := picture.MediaType(sample); media != "" {
		return fsys.image(ctx, in, args.Path, media, info.Size())
	}
	if documents.Is(path, sample) {
		return fsys.readDocument(ctx, in, info, args, limits.Minus(noteBytes, 0))
	}
	f := named.detect(sample)
	if f.binary {
		return tool.Errorf("%s is a binary file (%s, %d bytes). Use exec with a program that understands it, such as file, xxd or unzip. %s",
			args.Path, strings.Split(http.DetectContentType(sample), ";")[0], info.Size(), utf16Advice), nil
	}
	if f.named || f.codec != nil {
		limits = limits.Minus(noteBytes, 0) // for a note on damage
	}
	p := pager{format: f, in: bufio.NewReaderSize(toolkit.MaskReader(f.reader(in), toolkit.ScopeOf(ctx).Secrets), sampleBytes)}
	return p.page(args, limits, info.Size() <= maxCountBytes)
}

func (fsys *fileSystem) image(ctx context.Context, in io.Reader, name, media string, size int64) (tool.Result, error) {
	if !fsys.place.Images {
		return tool.Errorf("%s is an image (%s, %d bytes), and the current model cannot see images.", name, media, size), nil
	}
	data, err := io.ReadAll(io.LimitReader(in, picture.MaxFileBytes+1))
	if err != nil {
		return tool.Result{}, err
	}
	block, err := picture.Convert(ctx, data)
	if err != nil {
		return tool.Result{}, fmt.Errorf("%s: %w", name, err)
	}
	result := tool.Text(fmt.Sprintf("Image %s (%s, %d bytes).", name, media, size))
	result.Content = append(result.Content, block)
	result.Fingerprint = toolkit.Fingerprint(block.Data)
	return result, nil
}

func listFolder(ctx context.Context, path string, args readArgs, limits toolkit.Limits) (tool.Result, error) {
	entries, err := os.ReadDir(path)
	if err != nil {
		return tool.Result{}, err
	}
	var names strings.Builder
	fmt.Fprintf(&names, "%s is a folder with %s:\n", args.Path, texts.Count(len(entries), "item"))
	for _, entry := range entries {
		names.WriteString(entry.Name())
		if entry.IsDir() {
			names.WriteByte('/')
		}
		names.WriteByte('\n')
	}
	p := pager{in: bufio.NewReader(strings.NewReader(toolkit.ScopeOf(ctx).Secrets.Mask(strings.ToValidUTF8(names.String(), "\uFFFD"))))}
	return p.page(args, limits, true)
}

// pager reads the lines of a text of any size.
type pager struct {
	format format
	in     *bufio.Reader
	lines  int // how many have been read
	err    error
	damage string // the note on what did not decode
}

// next reads one line. It returns up to keep bytes of the line, starting at byte skip, and the line's full length.
func (p *pager) next(skip, keep int) (part []byte, length int, ok bool) {
	for p.err == nil {
		piece, err := p.in.ReadSlice(p.format.lineEnd())
		if from := max(skip-length, 0); from < len(piece) {
			part = append(part, piece[from:min(len(piece), from+keep-len(part))]...)
		}
		length += len(piece)
		if !errors.Is(err, bufio.ErrBufferFull) {
			p.err = err
			break
		}
	}
	if length > 0 {
		p.lines++
	}
	return part, length, length > 0
}

// skipTo reads until n lines have been read or the text ends.
func (p *pager) skipTo(n int) {
	for p.lines < n && p.err == nil {
		p.next(0, 0)
	}
}

func (p *pager) page(args readArgs, limits toolkit.Limits, countAll bool) (tool.Result, error) {
	if args.Limit > 0 {
		limits.Lines = min(limits.Lines, args.Limit)
	}
	first, skip := max(args.Offset, 1), max(args.Column-1, 0)
	p.skipTo(first - 1)
	var out []byte
	last := first - 1
	for ; ; last, skip = last+1, 0 {
		raw, length, ok := p.next(skip, limits.Bytes+2*utf8.UTFMax)
		if !ok || last-first+1 == limits.Lines {
			break
		}
		if skip >= length {
			return tool.Errorf("Line %d has only %d bytes; use a smaller column.", first, length), nil
		}
		if skip > 0 {
			n := skipToCharacter(raw)
			raw, skip = raw[n:], skip+n
		}
		if last < first && len(raw) > limits.Bytes {
			part := texts.Head(string(raw), limits.Bytes)
			if !p.accepts([]byte(part)) {
				return notUTF8(args.Path, first), nil
			}
			return tool.Text(fmt.Sprintf("%s\n\n[Line %d has %d bytes. For more of it use offset=%[2]d column=%[4]d; for the next line, offset=%d.]%s",
				part, first, length, skip+len(part)+1, first+1, p.damage)), nil
		}
		line := trimLineEnd(raw)
		if last >= first && len(out)+len(line) >= limits.Bytes {
			break
		}
		if !p.accepts(line) {
			return notUTF8(args.Path, last+1), nil
		}
		if out = append(out, line...); raw[len(raw)-1] == p.format.lineEnd() {
			out = append(out, '\n')
		}
	}
	total := ""
	if countAll {
		p.skipTo(maxCountBytes)
		total = fmt.Sprintf(" of %d", p.lines)
	}
	switch {
	case p.err != nil && !errors.Is(p.err, io.EOF):
		return tool.Result{}, p.err
	case p.lines == 0:
		return tool.Text("(the file is empty)"), nil
	case last < first:
		return tool.Errorf("offset %d is past the end: %s has %s.", first, args.Path, texts.Count(p.lines, "line")), nil
	case p.lines > last:
		out = fmt.Appendf(out, "\n[Lines %d-%d%s. Go on with offset=%d.]", first, last, total, last+1)
	case len(bytes.TrimSpace(out)) == 0:
		out = fmt.Appendf(out, "[Lines %d-%d%s are blank.]", first, last, total)
	}
	return tool.Text(string(out) + p.damage), nil
}

// accepts reports whether text may be shown. Text that does not decode is shown, with a note, only if the call or a
// UTF-16 byte-order mark has named the encoding.
func (p *pager) accepts(text []byte) bool {
	if !p.format.damaged(text) {
		return true
	}
	p.damage = fmt.Sprintf(" [Some bytes are not %s and show as \uFFFD. The file is damaged, or in another encoding.]", p.format.name())
	return p.format.named || p.format.codec != nil
}

func notUTF8(name string, line int) tool.Result {
	return tool.Errorf("Line %d of %s is not in UTF-8; %s. With utf-8, bad bytes show as \uFFFD.", line, name, encodingAdvice)
}

// skipToCharacter returns how many bytes at the start of text are the rest of an earlier character.
func skipToCharacter(text []byte) (n int) {
	for n < min(len(text)-1, utf8.UTFMax-1) && !utf8.RuneStart(text[n]) {
		n++
	}
	return n
}
