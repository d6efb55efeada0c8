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
	maxOpen    = 32
	maxScanned = 30_000 // entries of a workspace that are looked at for changes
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
		if err := c.closeDocument(ctx, oldest); err != nil {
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
	// Some servers check a file only when it is saved. The text sent here always comes from disk.
	if err == nil && c.wantsSaves() {
		err = c.conn.Notify(ctx, "textDocument/didSave", object{"textDocument": doc.id(), "text": text})
	}
	return err
}

// wantsSaves reports whether the server wants didSave notifications. Like editors, it treats the older form of the
// capability, a bare number, as yes.
func (c *client) wantsSaves() bool {
	how := c.capabilities.Get("textDocumentSync")
	return how.Int() > 0 || how.Get("save").Bool() || how.Get("save").IsObject()
}

func (c *client) closeDocument(ctx context.Context, doc *document) error {
	delete(c.docs, doc.path)
	return c.conn.Notify(ctx, "textDocument/didClose", object{"textDocument": doc.id()})
}

// syncFiles tells the server about every change on disk, whoever made it.
func (c *client) syncFiles(ctx context.Context, ws workspace) error {
	const created, changed, deleted = 1, 2, 3
	now := scanFiles(ctx, c.root)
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
		_, text, err := ws.read(doc.path)
		if err != nil {
			err = c.closeDocument(ctx, doc)
		} else if text != doc.text {
			err = c.change(ctx, doc, text)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

type fileStamp struct{ size, changed int64 }

// scanFiles records the size and time of each file in a workspace. It skips hidden folders and the folders of
// dependencies and builds.
func scanFiles(ctx context.Context, root string) map[string]fileStamp {
	files, seen := map[string]fileStamp{}, 0
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch seen++; {
		case seen > maxScanned || ctx.Err() != nil:
			return fs.SkipAll
		case err != nil || path == root:
		case entry.IsDir() && (entry.Name()[0] == '.' || slices.Contains([]string{"node_modules", "target", "venv", "__pycache__"}, entry.Name())):
			return fs.SkipDir
		case entry.Type().IsRegular():
			if info, err := entry.Info(); err == nil {
				files[path] = fileStamp{info.Size(), info.ModTime().UnixNano()}
			}
		}
		return nil //nolint:nilerr // a folder that cannot be listed has no changes to tell of
	})
	return files
}

// language returns the protocol's id for a file's language. For many languages that is the file's extension.
func language(path string) string {
	const others = " ts=typescript mts=typescript cts=typescript tsx=typescriptreact js=javascript mjs=javascript cjs=javascript" +
		" jsx=javascriptreact py=python pyi=python rs=rust rb=ruby cs=csharp kt=kotlin h=c cc=cpp cxx=cpp hpp=cpp sh=shellscript" +
		" bash=shellscript md=markdown yml=yaml hs=haskell ex=elixir exs=elixir ml=ocaml tf=terraform mod=go.mod "
	ext := strings.ToLower(strings.TrimPrefix(cmp.Or(filepath.Ext(path), filepath.Base(path)), "."))
	if _, rest, ok := strings.Cut(others, " "+ext+"="); ok {
		ext, _, _ = strings.Cut(rest, " ")
	}
	return ext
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
