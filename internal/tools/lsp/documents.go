package lsp

import (
	"cmp"
	"context"
	"io/fs"
	"maps"
	"net/url"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"
)

const (
	maxOpen     = 32
	maxSurveyed = 30_000 // entries of a workspace that are looked at for changes
)

// document is a file that the server has been given the text of.
type document struct {
	path, text string
	version    int
	sent, used time.Time
}

func (d *document) id() object { return object{"uri": toURI(d.path)} }

// open gives the server a file's text, unless it has that already.
func (c *client) open(ctx context.Context, path, text string) (*document, error) {
	if doc := c.docs[path]; doc != nil {
		if doc.used = time.Now(); doc.text == text {
			return doc, nil
		}
		return doc, c.change(ctx, doc, text)
	}
	if len(c.docs) >= maxOpen {
		oldest := slices.MinFunc(slices.Collect(maps.Values(c.docs)), func(a, b *document) int { return a.used.Compare(b.used) })
		if err := c.shut(ctx, oldest); err != nil {
			return nil, err
		}
	}
	c.version++
	doc := &document{path: path, text: text, version: c.version, sent: time.Now(), used: time.Now()}
	c.docs[path] = doc
	return doc, c.conn.Notify(ctx, "textDocument/didOpen", object{"textDocument": object{
		"uri": toURI(path), "languageId": cmp.Or(c.cfg.LanguageID, language(path)), "version": doc.version, "text": text,
	}})
}

func (c *client) change(ctx context.Context, doc *document, text string) error {
	c.version++
	doc.text, doc.version, doc.sent = text, c.version, time.Now()
	err := c.conn.Notify(ctx, "textDocument/didChange", object{
		"textDocument": object{"uri": toURI(doc.path), "version": doc.version}, "contentChanges": []object{{"text": text}},
	})
	// Some servers check a file only when it is saved, and what we send always has been.
	if err == nil && c.hearsOfSaves() {
		err = c.conn.Notify(ctx, "textDocument/didSave", object{"textDocument": doc.id(), "text": text})
	}
	return err
}

// hearsOfSaves takes the older form of the capability, a bare number, as editors do: for a yes.
func (c *client) hearsOfSaves() bool {
	how := c.can.Get("textDocumentSync")
	return how.Int() > 0 || how.Get("save").Bool() || how.Get("save").IsObject()
}

func (c *client) shut(ctx context.Context, doc *document) error {
	delete(c.docs, doc.path)
	return c.conn.Notify(ctx, "textDocument/didClose", object{"textDocument": doc.id()})
}

// catchUp tells the server of all that has changed on disk, whoever changed it.
func (c *client) catchUp(ctx context.Context, at site) error {
	const created, changed, deleted = 1, 2, 3
	now := survey(ctx, c.root)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	var events []object
	for path, mark := range now {
		if before, ok := c.files[path]; !ok {
			events = append(events, object{"uri": toURI(path), "type": created})
		} else if before != mark {
			events = append(events, object{"uri": toURI(path), "type": changed})
		}
	}
	for path := range c.files {
		if _, ok := now[path]; !ok {
			events = append(events, object{"uri": toURI(path), "type": deleted})
		}
	}
	if c.files = now; len(events) > 0 {
		c.version++
		if err := c.conn.Notify(ctx, "workspace/didChangeWatchedFiles", object{"changes": events}); err != nil {
			return err
		}
	}
	for _, doc := range c.docs {
		_, text, err := at.read(doc.path)
		if err != nil {
			err = c.shut(ctx, doc)
		} else if text != doc.text {
			err = c.change(ctx, doc, text)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

type fileMark struct{ size, changed int64 }

// survey notes the files of a workspace, apart from hidden folders and those of dependencies and builds.
func survey(ctx context.Context, root string) map[string]fileMark {
	files, seen := map[string]fileMark{}, 0
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch seen++; {
		case seen > maxSurveyed || ctx.Err() != nil:
			return fs.SkipAll
		case err != nil || path == root:
		case entry.IsDir() && (entry.Name()[0] == '.' || slices.Contains([]string{"node_modules", "target", "venv", "__pycache__"}, entry.Name())):
			return fs.SkipDir
		case entry.Type().IsRegular():
			if info, err := entry.Info(); err == nil {
				files[path] = fileMark{info.Size(), info.ModTime().UnixNano()}
			}
		}
		return nil //nolint:nilerr // a folder that cannot be listed has no changes to tell of
	})
	return files
}

// language is the protocol's name for a file's language, which for many is the ending itself.
func language(path string) string {
	const others = " ts=typescript mts=typescript cts=typescript tsx=typescriptreact js=javascript mjs=javascript cjs=javascript" +
		" jsx=javascriptreact py=python pyi=python rs=rust rb=ruby cs=csharp kt=kotlin h=c cc=cpp cxx=cpp hpp=cpp sh=shellscript" +
		" bash=shellscript md=markdown yml=yaml hs=haskell ex=elixir exs=elixir ml=ocaml tf=terraform mod=go.mod "
	ending := strings.ToLower(strings.TrimPrefix(cmp.Or(filepath.Ext(path), filepath.Base(path)), "."))
	if _, rest, ok := strings.Cut(others, " "+ending+"="); ok {
		ending, _, _ = strings.Cut(rest, " ")
	}
	return ending
}

func toURI(path string) string {
	return (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}).String()
}

// toPath undoes toURI, however the server chose to escape it. It is empty for what is not a file.
func toPath(uri string) string {
	parsed, err := url.Parse(uri)
	if err != nil || parsed.Scheme != "file" {
		return ""
	}
	path := parsed.Path
	if runtime.GOOS == "windows" && len(path) > 2 && path[2] == ':' {
		path = strings.ToUpper(path[1:2]) + path[2:]
	}
	return filepath.FromSlash(path)
}
