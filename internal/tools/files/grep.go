package files

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"chela/internal/secret"
	"chela/internal/texts"
	"chela/internal/tool"
	"chela/internal/tools/toolkit"
)

const grepSchema = `{"type":"object","properties":{"pattern":{"type":"string","minLength":1},` +
	`"path":{"type":"string","description":"File or folder; default the workspace"},` +
	`"glob":{"type":"string","description":"Only these files, such as *.go"},"ignoreCase":{"type":"boolean"},` +
	`"literal":{"type":"boolean","description":"The pattern is plain text"},` +
	`"context":{"type":"integer","minimum":0,"maximum":100,"description":"Lines around each match"},` +
	`"filesOnly":{"type":"boolean"},"includeIgnored":{"type":"boolean"},` +
	`"limit":{"type":"integer","minimum":0,"description":"Default 200"}},"required":["pattern"]}`

type grepArgs struct {
	Pattern, Path, Glob                            string
	IgnoreCase, Literal, FilesOnly, IncludeIgnored bool
	Context, Limit                                 int
}

const (
	shownLineBytes = 400
	maxLineBytes   = 8 << 20 // a longer line is searched in pieces
)

// search is one call of grep.
type search struct {
	grepArgs
	matcher *matcher
	secrets *secret.Set
	found   findings
	in      *bufio.Reader // reused from file to file
	binary  bool          // the latest file was
}

func (d *disk) grep(ctx context.Context, args grepArgs, call tool.Call) (tool.Result, error) {
	m, err := newMatcher(args)
	if err != nil {
		return tool.Result{}, err
	}
	only, exclude := strings.CutPrefix(args.Glob, "!")
	if only, err = namePattern(cmp.Or(only, "*")); err != nil {
		return tool.Result{}, err
	}
	root, err := d.resolve(cmp.Or(args.Path, "."), toRead)
	if err != nil {
		return tool.Result{}, err
	}
	info, err := d.stat(root)
	if err != nil {
		return tool.Result{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, searchTime)
	defer cancel()
	s := search{grepArgs: args, matcher: m, secrets: toolkit.ScopeOf(ctx).Secrets, in: bufio.NewReaderSize(nil, 4*sampleBytes)}
	s.found = findings{limits: toolkit.LimitsFor(d.place, call).Less(noteBytes, 2), limit: cmp.Or(args.Limit, 200)}
	shown := d.shown(root)
	w := walker{includeIgnored: args.IncludeIgnored}
	w.visit = func(file, rel string, entry fs.DirEntry) bool {
		name := path.Join(shown, rel)
		if entry.Type().IsRegular() && exclude != (doublestar.MatchUnvalidated(only, rel) || doublestar.MatchUnvalidated(only, name)) {
			if s.file(ctx, file, name) != nil {
				w.unreadable++
			}
		}
		return !s.found.full
	}
	if info.IsDir() {
		w.start(ctx, d, root)
	} else if err := s.file(ctx, root, shown); err != nil {
		return tool.Result{}, err
	} else if s.binary {
		return tool.Errorf("%s is a binary file; use exec to search it.", args.Path), nil
	}
	return tool.Text(s.found.report(ctx, &w, "No matches.")), nil
}

func (s *search) file(ctx context.Context, path, name string) error {
	file, _, err := openRegular(path, os.O_RDONLY)
	if err != nil {
		return err
	}
	defer file.Close()
	defer context.AfterFunc(ctx, func() { _ = file.Close() })()
	s.in.Reset(file)
	start, err := s.in.Peek(s.in.Size())
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	f := detect(start[:min(len(start), sampleBytes)])
	whole := err != nil && f.codec == nil && (len(start) <= sampleBytes || s.matcher.ascii)
	if s.binary = f.binary; f.binary || (whole && !s.matcher.possible(start)) {
		return nil
	}
	if err := s.lines(bufio.NewReader(f.reader(s.in)), f, name); !errors.Is(err, io.EOF) && ctx.Err() == nil {
		return err
	}
	return nil
}

func (s *search) lines(in *bufio.Reader, f format, name string) error {
	var before []string // the latest lines that were not shown
	var long []byte
	after, shown := 0, 0
	for number := 1; !s.found.full; {
		raw, err := in.ReadSlice(f.lineEnd())
		more := errors.Is(err, bufio.ErrBufferFull)
		if more || len(long) > 0 {
			if long = append(long, raw...); more && len(long) < maxLineBytes {
				continue
			}
			raw, long = long, long[:0]
		}
		if len(raw) == 0 {
			return err
		}
		switch line := f.line(raw); {
		case number == shown:
		case s.matcher.match(line):
			if s.FilesOnly {
				s.found.add(name, true)
				return nil
			}
			if s.found.hits < s.found.limit && s.Context > 0 && s.found.hits > 0 && (shown == 0 || number-len(before) > shown+1) {
				s.found.add("--", false)
			}
			for i := 0; i < len(before) && s.found.hits < s.found.limit; i++ {
				s.found.add(fmt.Sprintf("%s-%d-%s", name, number-len(before)+i, before[i]), false)
			}
			s.found.add(fmt.Sprintf("%s:%d:%s", name, number, s.excerpt(line)), true)
			before, after, shown = before[:0], s.Context, number
		case after > 0:
			s.found.add(fmt.Sprintf("%s-%d-%s", name, number, s.excerpt(line)), false)
			after, shown = after-1, number
		case s.Context > 0 && !more:
			before = append(before[max(len(before)+1-s.Context, 0):], s.excerpt(line))
		}
		if !more {
			number++
		}
	}
	return nil
}

// excerpt shortens a long line to the part around its match, and says where that is for read.
func (s *search) excerpt(line []byte) string {
	if len(line) <= shownLineBytes {
		return string(line)
	}
	text, from := s.secrets.Mask(string(bytes.ToValidUTF8(line, []byte("?")))), 0
	if at := s.matcher.re.FindStringIndex(text); at != nil {
		from = len(texts.Head(text, at[0]-shownLineBytes/4))
	}
	return fmt.Sprintf("%s [from column %d of %d]", texts.Head(text[from:], shownLineBytes), from+1, len(text))
}
