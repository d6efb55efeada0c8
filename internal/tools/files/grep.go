package files

import (
	"bufio"
	"cmp"
	"context"
	_ "embed" // the description
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"chela/internal/base/secret"
	"chela/internal/core/tool"
	"chela/internal/host/sandbox"
	"chela/internal/tools/toolkit"
)

//go:embed grep.md
var grepDescription string

var grepTool = toolkit.Declare("grep", grepDescription, grepSchema, tool.Traits{
	Group: tool.GroupFS, Profiles: tool.Coding, Risk: tool.LowRisk, ReadOnly: true, Priority: 60,
	Kind: tool.KindSearch, MainArgument: "pattern", Icon: "search",
	Keywords: "search find text string occurrences mention contain regex code codebase used 搜索 搜索文件 搜索内容 查找 包含 关键字 字符串 正则 代码 出现",
})

const grepSchema = `{"type":"object","properties":{"pattern":{"type":"string","minLength":1},` +
	`"path":{"type":"string"},` +
	`"glob":{"type":"string","description":"Only these files, such as *.go"},"ignoreCase":{"type":"boolean"},` +
	`"literal":{"type":"boolean"},` +
	`"context":{"type":"integer","minimum":0,"maximum":100},` +
	`"filesOnly":{"type":"boolean"},"includeIgnored":{"type":"boolean"},` +
	`"limit":{"type":"integer","minimum":0},` + encodingProperty + `},"required":["pattern"]}`

type grepArgs struct {
	Pattern, Path, Glob, Encoding                  string
	IgnoreCase, Literal, FilesOnly, IncludeIgnored bool
	Context, Limit                                 int
}

// search is one call of grep.
type search struct {
	grepArgs
	format  format // the encoding that the call names
	matcher *matcher
	secrets *secret.Set
	found   searchResults

	binary, damaged skipped

	// These are reused from file to file.
	in   *bufio.Reader
	long []byte
}

func (fsys *fileSystem) grep(ctx context.Context, args grepArgs, call tool.Call) (tool.Result, error) {
	m, err := newMatcher(args)
	if err != nil {
		return tool.Result{}, err
	}
	named, err := namedFormat(args.Encoding)
	if err != nil {
		return tool.Result{}, err
	}
	only, exclude := strings.CutPrefix(args.Glob, "!")
	if only, err = namePattern(cmp.Or(only, "*")); err != nil {
		return tool.Result{}, err
	}
	root, err := fsys.resolve(cmp.Or(args.Path, "."), sandbox.Read)
	if err != nil {
		return tool.Result{}, err
	}
	info, err := fsys.stat(root)
	if err != nil {
		return tool.Result{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	s := search{grepArgs: args, format: named, matcher: m, secrets: toolkit.ScopeOf(ctx).Secrets, in: bufio.NewReaderSize(nil, 4*sampleBytes)}
	s.found = searchResults{limits: toolkit.LimitsFor(fsys.place, call).Minus(noteBytes+2*skippedBytes, 4), limit: cmp.Or(args.Limit, 200)}
	shown := fsys.displayPath(root)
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
		w.start(ctx, fsys, root)
	} else if err := s.file(ctx, root, shown); err != nil {
		return tool.Result{}, err
	} else if s.binary.count > 0 {
		return tool.Errorf("%s is a binary file; use exec to search it. %s", args.Path, utf16Advice), nil
	}
	return tool.Text(s.found.report(ctx, &w, "No matches.") + s.binary.note("Skipped as binary, or UTF-16 with no byte-order mark") +
		s.damaged.note("Not in "+strings.ToUpper(named.name())+", so matches may be missing; search with encoding set to the file's own")), nil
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
	f := s.format.detect(start[:min(len(start), sampleBytes)])
	if f.binary {
		s.binary.add(name)
		return nil
	}
	if whole := err != nil; whole && f.codec == nil && !s.matcher.mayMatch(start) && !f.damaged(start) {
		return nil
	}
	if err := s.lines(bufio.NewReader(f.reader(s.in)), f, name); !errors.Is(err, io.EOF) && ctx.Err() == nil {
		return err
	}
	return nil
}

func (s *search) lines(in *bufio.Reader, f format, name string) error {
	var before []string // the latest lines that were not shown
	after, shown, damaged := 0, 0, false
	for number := 1; !s.found.full; number++ {
		line, err := s.nextLine(in, f)
		if err != nil {
			return err
		}
		if line.damaged && !damaged {
			s.damaged.add(name)
			damaged = true
		}
		switch {
		case line.matched && s.FilesOnly:
			s.found.add(name, true)
			return nil
		case line.matched:
			if s.found.hits < s.found.limit && s.Context > 0 && s.found.hits > 0 && (shown == 0 || number-len(before) > shown+1) {
				s.found.add("--", false)
			}
			for i := 0; i < len(before) && s.found.hits < s.found.limit; i++ {
				s.found.add(fmt.Sprintf("%s-%d-%s", name, number-len(before)+i, before[i]), false)
			}
			s.found.add(fmt.Sprintf("%s:%d:%s", name, number, line), true)
			before, after, shown = before[:0], s.Context, number
		case after > 0:
			s.found.add(fmt.Sprintf("%s-%d-%s", name, number, line), false)
			after, shown = after-1, number
		case s.Context > 0:
			before = append(before[max(len(before)+1-s.Context, 0):], line.String())
		}
	}
	return nil
}
