package office

import (
	"encoding/xml"
	"errors"
	"io"
	"strconv"

	"chela/internal/base/texts"
)

const (
	maxDepth = 500
	// These bound what is held in memory as a tree. A Word file of a thousand pages has about a third of each.
	maxTreeBytes = 64 << 20
	maxElements  = 3_000_000
	// linkAttribute is the name under which a node keeps an id attribute that has a prefix, since some elements have
	// a plain one too.
	linkAttribute = "r:id"
)

// node is an XML element. Names have no namespace, so both the transitional and the strict form of the format read
// alike. A nil node is a missing element, and all methods accept it.
type node struct {
	name     string
	attrs    []xml.Attr
	children []*node
	chars    string
}

// tree parses a whole part. It returns nil if that fails.
func (p *pack) tree(part string) *node {
	if file := p.files[partKey(part)]; file != nil && file.UncompressedSize64 > maxTreeBytes {
		p.fail(errUnpacked)
	}
	return p.stream(part, "", nil)
}

// stream parses a part, but hands each element with the given name to visit and does not keep it.
func (p *pack) stream(part, name string, visit func(*node)) *node {
	r := p.open(part)
	if r == nil {
		return nil
	}
	decoder := xml.NewDecoder(texts.NewReader(r))
	decoder.CharsetReader = func(_ string, decoded io.Reader) (io.Reader, error) { return decoded, nil }
	open, held, heldBefore := []*node{{}}, 0, 0
	for {
		token, err := decoder.RawToken()
		top := open[len(open)-1]
		if errors.Is(err, io.EOF) && len(open) == 1 && len(top.children) > 0 {
			return top.children[0]
		}
		if _, closes := token.(xml.EndElement); err != nil || len(open) > maxDepth || closes && len(open) == 1 {
			p.fail(errDamaged)
			return nil
		}
		switch t := token.(type) {
		case xml.StartElement:
			if t.Name.Local == name {
				heldBefore = held
			}
			if held++; held > maxElements {
				p.fail(errUnpacked)
				return nil
			}
			open = append(open, &node{name: t.Name.Local, attrs: t.Attr})
		case xml.CharData:
			if len(top.children) == 0 {
				top.chars += string(t)
			}
		case xml.EndElement:
			if open = open[:len(open)-1]; top.name == name {
				visit(top)
				held = heldBefore
			} else {
				open[len(open)-1].adopt(top)
			}
		}
	}
}

// adopt adds a child. Of content that is stored in several forms for different programs, it keeps the first.
func (n *node) adopt(child *node) {
	if child.name == "AlternateContent" && len(child.children) > 0 {
		n.children = append(n.children, child.children[0].children...)
	} else {
		n.children = append(n.children, child)
	}
}

func (n *node) tag() string {
	if n == nil {
		return ""
	}
	return n.name
}

func (n *node) text() string {
	if n == nil {
		return ""
	}
	return n.chars
}

func (n *node) kids() []*node {
	if n == nil {
		return nil
	}
	return n.children
}

func (n *node) attr(name string) string {
	if n == nil {
		return ""
	}
	for _, a := range n.attrs {
		if a.Name.Local == name || name == linkAttribute && a.Name.Local == "id" && a.Name.Space != "" {
			return a.Value
		}
	}
	return ""
}

// number returns an attribute as a number, or fallback.
func (n *node) number(name string, fallback int) int {
	if value, err := strconv.Atoi(n.attr(name)); err == nil {
		return value
	}
	return fallback
}

// flag reports whether an attribute is true.
func (n *node) flag(name string) bool { return n.attr(name) == "1" || n.attr(name) == "true" }

// on reports whether one of Word's switches is present and not set to false.
func (n *node) on() bool {
	return n != nil && (n.attr("val") == "" || n.attr("val") == "on" || n.flag("val"))
}

// child follows a path of names, taking the first child each time.
func (n *node) child(path ...string) *node {
	if len(path) == 0 {
		return n
	}
	for _, c := range n.kids() {
		if c.name == path[0] {
			return c.child(path[1:]...)
		}
	}
	return nil
}

// all returns the descendants with a name, without looking inside them.
func (n *node) all(name string) (found []*node) {
	for _, c := range n.kids() {
		if c.name == name {
			found = append(found, c)
		} else {
			found = append(found, c.all(name)...)
		}
	}
	return found
}

// find returns the first descendant with a name.
func (n *node) find(name string) *node {
	for _, c := range n.kids() {
		if c.name == name {
			return c
		} else if found := c.find(name); found != nil {
			return found
		}
	}
	return nil
}
