package json5

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Parse reads a document. One that holds only space and comments gives nil. The error is a
// *SyntaxError.
func Parse(text string) (*Value, error) {
	p := &parser{text: text, line: 1}
	if err := p.skip(); err != nil || p.done() {
		return nil, err
	}
	v := &Value{head: p.pos, Line: p.lineAt(p.pos)}
	if err := p.value(v, 0); err != nil {
		return nil, err
	}
	if err := p.skip(); err != nil {
		return nil, err
	}
	if !p.done() {
		return nil, p.expected("the end of the file")
	}
	return v, nil
}

type parser struct {
	text    string
	pos     int
	line    int // the line number at the offset counted
	counted int
	values  int
}

func (p *parser) done() bool { return p.pos >= len(p.text) }

func (p *parser) peek() (rune, int) { return utf8.DecodeRuneInString(p.text[p.pos:]) }

func (p *parser) take(s string) bool {
	found := strings.HasPrefix(p.text[p.pos:], s)
	if found {
		p.pos += len(s)
	}
	return found
}

// lineAt returns the line number at offset. It continues counting from the last call, so offsets must not decrease.
func (p *parser) lineAt(offset int) int {
	for ; p.counted < offset; p.counted++ {
		c := p.text[p.counted]
		if c == '\n' || c == '\r' && !strings.HasPrefix(p.text[p.counted:], "\r\n") {
			p.line++
		}
	}
	return p.line
}

func (p *parser) fail(format string, args ...any) error {
	return &SyntaxError{Line: p.lineAt(p.pos), Message: fmt.Sprintf(format, args...)}
}

func (p *parser) expected(what string) error {
	if p.done() {
		return p.fail("expected %s, but the file ends", what)
	}
	r, _ := p.peek()
	hint := ""
	switch {
	case strings.ContainsRune("“”‘’„«»", r):
		hint = `; use straight quotes (")`
	case strings.ContainsRune("，：｛｝［］", r):
		hint = "; use the ASCII sign, not the full-width one"
	case r == '#':
		hint = "; a comment starts with //"
	}
	return p.fail("expected %s, found %q%s", what, r, hint)
}

const lineEnds = "\n\r\u2028\u2029"

// skip moves past space and comments.
func (p *parser) skip() error {
	for !p.done() {
		r, size := p.peek()
		switch {
		case r == ' ' || r >= '\t' && r <= '\r' || r >= utf8.RuneSelf && isWideSpace(r):
			p.pos += size
		case r != '/':
			return nil
		case p.take("//"):
			end := strings.IndexAny(p.text[p.pos:], lineEnds)
			if end < 0 {
				end = len(p.text) - p.pos
			}
			p.pos += end
		case p.take("/*"):
			end := strings.Index(p.text[p.pos:], "*/")
			if end < 0 {
				return p.fail("this comment is never closed with */")
			}
			p.pos += end + len("*/")
		default:
			return nil
		}
	}
	return nil
}

func isWideSpace(r rune) bool {
	return r == '\ufeff' || r == '\u2028' || r == '\u2029' || unicode.Is(unicode.Zs, r)
}

func (p *parser) value(v *Value, depth int) (err error) {
	v.start = p.pos
	switch r, _ := p.peek(); {
	case p.take("{"):
		v.Kind, err = Object, p.children(v, "}", depth+1)
	case p.take("["):
		v.Kind, err = Array, p.children(v, "]", depth+1)
	case r == '"' || r == '\'':
		v.Kind = String
		v.Text, err = p.quoted()
	case p.take("null"):
		v.Kind, v.Text = Null, "null"
	case p.take("true"), p.take("false"):
		v.Kind, v.Text = Bool, p.text[v.start:p.pos]
	default:
		v.Kind = Number
		v.Text, err = p.number()
	}
	v.end = p.pos
	return err
}

func (p *parser) children(v *Value, closer string, depth int) error {
	if depth > MaxDepth {
		return p.fail("nested more than %d levels deep", MaxDepth)
	}
	opened := p.lineAt(p.pos)
	for more := true; ; more = p.take(",") {
		if err := p.skip(); err != nil {
			return err
		}
		switch {
		case p.take(closer):
			return nil
		case p.done():
			return p.expected(fmt.Sprintf("%s to close what line %d opens", closer, opened))
		case !more:
			return p.expected("a comma or " + closer)
		}
		if p.values++; p.values > maxValues {
			return p.fail("more than the limit of %d values", maxValues)
		}
		child := &Value{head: p.pos, Line: p.lineAt(p.pos)}
		v.Children = append(v.Children, child)
		if closer == "}" {
			if err := p.key(child); err != nil {
				return err
			}
		}
		if err := p.value(child, depth); err != nil {
			return err
		}
		if err := p.skip(); err != nil {
			return err
		}
	}
}

// key reads a member up to its value.
func (p *parser) key(v *Value) (err error) {
	if r, _ := p.peek(); r == '"' || r == '\'' {
		v.Key, err = p.quoted()
	} else {
		v.Key, err = p.identifier()
	}
	if err != nil {
		return err
	}
	if err := p.skip(); err != nil {
		return err
	}
	if !p.take(":") {
		return p.expected("a colon (a key with a sign or space in it needs quotes)")
	}
	return p.skip()
}
