package json5

import (
	"math/big"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
)

func (p *parser) identifier() (string, error) {
	var name strings.Builder
	for !p.done() {
		r, size := p.peek()
		if rest := p.text[p.pos:]; strings.HasPrefix(rest, `\u`) {
			r, size = hex(rest[2:], 4), len(`\u0000`)
		}
		if !inIdentifier(r, name.Len() == 0) {
			break
		}
		name.WriteRune(r)
		p.pos += size
	}
	if name.Len() == 0 {
		return "", p.expected("a key")
	}
	return name.String(), nil
}

func inIdentifier(r rune, first bool) bool {
	if r == '$' || r == '_' || unicode.IsLetter(r) || unicode.Is(unicode.Nl, r) {
		return true
	}
	return !first && (r == '\u200c' || r == '\u200d' || unicode.In(r, unicode.Nd, unicode.Mn, unicode.Mc, unicode.Pc))
}

// hex reads n hexadecimal digits from the start of s, or returns -1.
func hex(s string, n int) rune {
	if len(s) < n {
		return -1
	}
	code, err := strconv.ParseUint(s[:n], 16, 16)
	if err != nil {
		return -1
	}
	return rune(code)
}

func (p *parser) quoted() (string, error) {
	stops := p.text[p.pos:p.pos+1] + "\\\n\r"
	p.pos++
	var out strings.Builder
	for {
		rest := p.text[p.pos:]
		n := strings.IndexAny(rest, stops)
		if n < 0 || rest[n] == '\n' || rest[n] == '\r' {
			return "", p.fail("this text has no closing quote on its line")
		}
		p.pos += n + 1
		if rest[n] != '\\' && out.Len() == 0 {
			return rest[:n], nil
		}
		out.WriteString(rest[:n])
		if rest[n] != '\\' {
			return out.String(), nil
		}
		if !p.escape(&out) {
			return "", p.fail(`a backslash starts no valid escape; write \\ for a backslash`)
		}
	}
}

// escape reads what follows a backslash, and reports whether it is valid.
func (p *parser) escape(out *strings.Builder) bool {
	if p.take("\r\n") {
		return true
	}
	r, size := p.peek()
	p.pos += size
	rest := p.text[p.pos:]
	switch short := strings.IndexRune("bfnrtv", r); {
	case strings.ContainsRune(lineEnds, r):
		return true
	case short >= 0:
		r = rune("\b\f\n\r\t\v"[short])
	case r == '0' && (rest == "" || rest[0] < '0' || rest[0] > '9'):
		r = 0
	case r >= '0' && r <= '9':
		return false
	case r == 'x':
		r, rest = hex(rest, 2), rest[min(2, len(rest)):]
	case r == 'u':
		r, rest = hex(rest, 4), rest[min(4, len(rest)):]
		if low, ok := strings.CutPrefix(rest, `\u`); ok {
			if pair := utf16.DecodeRune(r, hex(low, 4)); pair != unicode.ReplacementChar {
				r, rest = pair, low[4:]
			}
		}
	}
	if r < 0 {
		return false
	}
	p.pos = len(p.text) - len(rest)
	out.WriteRune(r)
	return true
}

const (
	decimalDigits = "0123456789"
	// maxHexDigits is more than the largest float needs, and keeps the conversion to decimal fast.
	maxHexDigits = 300
)

func (p *parser) run(set string) string {
	start := p.pos
	for !p.done() && strings.IndexByte(set, p.text[p.pos]) >= 0 {
		p.pos++
	}
	return p.text[start:p.pos]
}

// number reads a number and spells it as JSON does.
func (p *parser) number() (string, error) {
	sign := ""
	if !p.take("+") && p.take("-") {
		sign = "-"
	}
	switch {
	case p.take("Infinity"):
		return sign + "Infinity", nil
	case p.take("NaN"):
		return "NaN", nil
	case p.take("0x"), p.take("0X"):
		digits := p.run(decimalDigits + "abcdefABCDEF")
		if digits == "" || len(digits) > maxHexDigits {
			return "", p.fail("0x needs 1 to %d hexadecimal digits", maxHexDigits)
		}
		n, _ := new(big.Int).SetString(digits, 16)
		return sign + n.String(), nil
	}
	whole, fraction := p.run(decimalDigits), ""
	if p.take(".") {
		fraction = p.run(decimalDigits)
	}
	switch {
	case whole == "" && fraction == "":
		return "", p.expected("a value (text needs quotes)")
	case whole == "":
		whole = "0"
	case len(whole) > 1 && whole[0] == '0':
		return "", p.fail("a number cannot start with 0; drop the zero, or quote it as text")
	}
	if fraction != "" {
		fraction = "." + fraction
	}
	exponent := p.pos
	if p.take("e") || p.take("E") {
		_ = p.take("+") || p.take("-")
		if p.run(decimalDigits) == "" {
			return "", p.expected("the digits of an exponent")
		}
	}
	return sign + whole + fraction + p.text[exponent:p.pos], nil
}
