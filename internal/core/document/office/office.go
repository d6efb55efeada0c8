// Package office reads Word, Excel and PowerPoint files, which are zip archives of XML parts.
package office

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/url"
	"path"
	"strings"

	"chela/internal/core/document/excerpt"
)

// maxUnpacked bounds the parts that one call reads, together. Pictures are never unpacked.
const maxUnpacked = 256 << 20

var (
	errDamaged  = errors.New("it is a damaged or incomplete Office file; get a new copy")
	errUnpacked = fmt.Errorf("it is too large once unpacked (the limits are %d MiB of text, %d MiB of cells and %d million elements); split it, or use a program that reads it",
		maxTreeBytes>>20, maxUnpacked>>20, maxElements/1_000_000)
)

// Read writes the selected part of a docx, xlsx or pptx file.
func Read(w *excerpt.Writer, data []byte) error {
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return errDamaged
	}
	p := &pack{files: map[string]*zip.File{}}
	for _, file := range archive.File {
		p.files[partKey(file.Name)] = file
	}
	main := p.links("").first("officeDocument")
	switch {
	case p.files["mimetype"] != nil && main == "":
		return errors.New("it is an OpenDocument file; save it as .docx, .xlsx, .pptx or PDF, for example with soffice --convert-to")
	case strings.HasSuffix(main, ".bin"):
		return errors.New("it is a binary workbook (.xlsb); save it as .xlsx")
	}
	switch root := p.tree(main); root.tag() {
	case "document":
		err = readWord(w, p, root, p.links(main))
	case "workbook":
		err = readWorkbook(w, p, root, p.links(main))
	case "presentation":
		err = readSlides(w, p, root, p.links(main))
	default:
		err = errors.New("it is a zip archive with no Word, Excel or PowerPoint document in it; unpack it with a command")
	}
	if p.err != nil {
		return p.err
	}
	return err
}

// pack is an open file. After the first error its parts read as missing, and Read reports that error.
type pack struct {
	files    map[string]*zip.File
	unpacked uint64
	err      error
}

func partKey(name string) string {
	return strings.ToLower(strings.TrimPrefix(strings.ReplaceAll(name, `\`, "/"), "/"))
}

func (p *pack) fail(err error) {
	if p.err == nil {
		p.err = err
	}
}

// open returns a part, or nil if the name is empty or the part cannot be read. The zip reader holds a part to the size
// that it declares.
func (p *pack) open(name string) io.Reader {
	if name == "" || p.err != nil {
		return nil
	}
	file := p.files[partKey(name)]
	if unescaped, err := url.PathUnescape(name); file == nil && err == nil {
		file = p.files[partKey(unescaped)]
	}
	switch {
	case file == nil:
		p.fail(errDamaged)
	case file.Flags&1 != 0:
		p.fail(errors.New("it is locked with a password; save a copy without one"))
	case file.UncompressedSize64 > maxUnpacked-p.unpacked:
		p.fail(errUnpacked)
	default:
		p.unpacked += file.UncompressedSize64
		if r, err := file.Open(); err == nil {
			return r
		}
		p.fail(errDamaged)
	}
	return nil
}

// link is a relationship: what one part says about another part, or about an address.
type link struct{ id, kind, target string }

type links []link

// links returns the relationships of a part, or of the whole file for "". Those to missing parts are left out, apart
// from the ones to the content itself, whose absence is damage.
func (p *pack) links(part string) (all links) {
	dir, name := path.Split(part)
	if name = dir + "_rels/" + name + ".rels"; p.files[partKey(name)] == nil {
		return nil
	}
	for _, r := range p.tree(name).all("Relationship") {
		l := link{r.attr("Id"), path.Base(r.attr("Type")), r.attr("Target")}
		if r.attr("TargetMode") != "External" {
			if !strings.HasPrefix(l.target, "/") {
				l.target = path.Join(dir, l.target)
			}
			if p.files[partKey(l.target)] == nil && !strings.Contains(" officeDocument worksheet sharedStrings slide ", " "+l.kind+" ") {
				continue
			}
		}
		all = append(all, l)
	}
	return all
}

func (all links) first(kind string) string {
	for _, l := range all {
		if l.kind == kind {
			return l.target
		}
	}
	return ""
}

// target returns what an element's relationship attribute points to.
func (all links) target(n *node) string {
	id := n.attr(linkAttribute)
	for _, l := range all {
		if l.id == id {
			return l.target
		}
	}
	return ""
}
