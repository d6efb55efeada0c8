package sandbox

import (
	"errors"
	"strings"
)

// gitSetting is one line of a git config file. The section and the name are in lower case.
type gitSetting struct {
	section, subsection, name, value string
	bare                             bool // it has no "=", which means true
	start, end                       int  // where it is in the text, without its last line break
}

// kind returns the key with a star for the subsection, as in "remote.*.url".
func (s gitSetting) kind() string {
	if s.subsection != "" {
		return s.section + ".*." + s.name
	}
	return s.section + "." + s.name
}

func (s gitSetting) key() string { return strings.Replace(s.kind(), "*", s.subsection, 1) }

// String returns the setting as a config file of its own.
func (s gitSetting) String() string {
	header, quote := s.section, strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace
	if s.subsection != "" {
		header += ` "` + quote(s.subsection) + `"`
	}
	if s.bare {
		return "[" + header + "]\n\t" + s.name + "\n"
	}
	return "[" + header + "]\n\t" + s.name + ` = "` + quote(s.value) + "\"\n"
}

var errGitConfig = errors.New("it is not a git config file")

// gitConfigParser reads git's config format. Whether a file is harmless is decided from its result, so it must find
// every setting that git would. The libraries for this format differ from git in corners; this refuses the corners.
type gitConfigParser struct {
	text string
	at   int
}

// next returns the next byte. A line break is always "\n", and so is the end of the text.
func (p *gitConfigParser) next() byte {
	if strings.HasPrefix(p.text[min(p.at, len(p.text)):], "\r\n") {
		p.at++
	}
	if p.at++; p.at > len(p.text) {
		return '\n'
	}
	return p.text[p.at-1]
}

func isLetter(c byte) bool   { return c|0x20 >= 'a' && c|0x20 <= 'z' }
func isNameByte(c byte) bool { return isLetter(c) || c >= '0' && c <= '9' || c == '-' }
func isBlank(c byte) bool    { return c == ' ' || c == '\t' || c == '\r' }

// parseGitConfig returns the settings in text. On an error it returns those before it too.
func parseGitConfig(text string) (settings []gitSetting, err error) {
	if strings.ContainsRune(text, 0) {
		return nil, errGitConfig
	}
	p := gitConfigParser{text: text, at: len(text) - len(strings.TrimPrefix(text, "\ufeff"))}
	var section, subsection string
	for ok := true; p.at < len(text); {
		switch c := p.next(); {
		case c == '\n' || isBlank(c):
		case c == '#' || c == ';':
			for c != '\n' {
				c = p.next()
			}
		case c == '[':
			section, subsection, ok = p.header()
		case isLetter(c):
			s := gitSetting{section: section, subsection: subsection, start: p.at - 1}
			if ok = p.setting(&s); ok {
				settings = append(settings, s)
			}
		default:
			ok = false
		}
		if !ok {
			return settings, errGitConfig
		}
	}
	return settings, nil
}

func (p *gitConfigParser) header() (section, subsection string, ok bool) {
	start := p.at
	c := p.next()
	for isNameByte(c) || c == '.' {
		c = p.next()
	}
	if c == '\n' {
		return "", "", false
	}
	section, subsection, dotted := strings.Cut(strings.ToLower(p.text[start:p.at-1]), ".")
	if c == ']' || dotted || !isBlank(c) {
		return section, subsection, c == ']' && section != "" && dotted == (subsection != "")
	}
	for isBlank(c) {
		c = p.next()
	}
	if c != '"' {
		return "", "", false
	}
	var name []byte
	for c = p.next(); c != '"'; c = p.next() {
		if c == '\\' {
			c = p.next()
		}
		if c == '\n' {
			return "", "", false
		}
		name = append(name, c)
	}
	return section, string(name), p.next() == ']' && section != "" && len(name) > 0
}

func (p *gitConfigParser) setting(s *gitSetting) (ok bool) {
	for p.at < len(p.text) && isNameByte(p.text[p.at]) {
		p.at++
	}
	s.name = strings.ToLower(p.text[s.start:p.at])
	c := p.next()
	for c == ' ' || c == '\t' {
		c = p.next()
	}
	if ok, s.bare = c == '\n', c == '\n'; c == '=' {
		s.value, ok = p.value()
	}
	s.end = min(p.at-1, len(p.text))
	return ok && s.section != ""
}

func (p *gitConfigParser) value() (string, bool) {
	var value []byte
	quoted, comment, kept := false, false, 0 // blanks after the first kept bytes are dropped if nothing follows
	for {
		switch c := p.next(); {
		case c == '\n':
			return string(value[:kept]), !quoted
		case comment:
		case !quoted && isBlank(c):
			if len(value) > 0 {
				value = append(value, c)
			}
		case !quoted && (c == '#' || c == ';'):
			comment = true
		case c == '"':
			quoted, kept = !quoted, len(value)
		case c == '\\':
			if c = p.next(); c != '\n' {
				i := strings.IndexByte(`ntb\"`, c)
				if i < 0 {
					return "", false
				}
				value = append(value, "\n\t\b\\\""[i])
			}
			kept = len(value)
		default:
			value = append(value, c)
			kept = len(value)
		}
	}
}
