package config

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"

	"chela/internal/base/secret"
	"chela/internal/base/texts"
	"chela/internal/config/json5"
)

// span is a range of bytes in a file's text.
type span struct{ from, to int }

// secretSpans finds the parts of a config file that must not be shown. The spans are in order, and none crosses the
// end of a line. The text need not be valid JSON5, since a broken file most needs editing. Comments are searched too,
// because people leave old keys there. In doubt it hides a value, which does no harm.
func secretSpans(text string, known *secret.Set) []span {
	found := (&looseScanner{text: text, known: known}).values()
	for _, pattern := range secretPatterns() {
		for _, at := range pattern.FindAllStringSubmatchIndex(text, -1) {
			found = append(found, span{at[2], at[3]})
		}
	}
	for _, at := range known.Find(text) {
		found = append(found, span{at[0], at[1]})
	}
	found = append(found, assignedSecrets(text)...)
	found = slices.DeleteFunc(found, func(s span) bool { return isOnlyReferences(text[s.from:s.to]) })
	slices.SortFunc(found, func(a, b span) int { return cmp.Or(a.from-b.from, b.to-a.to) })

	var joined, lines []span
	for _, s := range found {
		if last := len(joined) - 1; last >= 0 && s.from <= joined[last].to {
			joined[last].to = max(joined[last].to, s.to)
		} else {
			joined = append(joined, s)
		}
	}
	for _, s := range joined {
		for line := range strings.SplitSeq(text[s.from:s.to], "\n") {
			end := s.from + len(line)
			if end < s.to && strings.HasSuffix(line, `\`) {
				end-- // keep the backslash that continues a string, so that the text stays valid
			}
			if end > s.from {
				lines = append(lines, span{s.from, end})
			}
			s.from += len(line) + 1
		}
	}
	return lines
}

// secretPatterns match secrets that can be recognised anywhere in a file. The first group of each is the secret.
var secretPatterns = sync.OnceValue(func() (patterns []*regexp.Regexp) {
	for _, pattern := range []string{
		`://[^\s/:@"']*:([^\s/"']+)@`,
		`\b((?:sk|xox[a-z]|xapp|gh[pousr]|github_pat|glpat|gsk|hf)[-_][\w-]{12,}|AIza[\w-]{20,}|\d{6,}:[\w-]{30,})`,
		`([\w-]*[A-Za-z0-9]{32}[\w-]*)`,
		`(?i)\bBearer +([\w.~+/=-]{12,})`,
		`(?i)(\[?secret hidden(?: \d+)?\]?)`, // so that the file's own text is never mistaken for a placeholder
	} {
		patterns = append(patterns, regexp.MustCompile(pattern))
	}
	return patterns
})

var assignment = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`([\w-]+)\\?["'“”‘’]?[ \t]*[:=：][ \t]*`)
})

// assignedSecrets finds the values in name: value and name=value where the name is a credential's. It ignores the
// surrounding syntax, so it also works in a comment, a URL, an argument or after a stray quote.
func assignedSecrets(text string) (found []span) {
	const shortestWord = 8 // a shorter value is more likely to be prose
	done := 0
	for _, at := range assignment().FindAllStringSubmatchIndex(text, -1) {
		start := at[1]
		if start < done || !IsCredential(text[at[2]:at[3]]) {
			continue
		}
		if inside, _, ok := quotedAt(text, start); ok && text[start-1] != '=' || ok && startsWord(text[inside.from:]) {
			found, done = append(found, inside), inside.to
			continue
		}
		done = endAt(text, start, " \t\n\r,&\"'[{")
		if done-start >= shortestWord {
			found = append(found, span{start, done})
		}
	}
	return found
}

var references = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?i:(?:bearer|basic|token|bot) +)?(?:\$\{[A-Z_][A-Z0-9_]*\})*$`)
})

// isOnlyReferences reports whether text is empty or consists of references to variables, and so holds no secret
// itself.
func isOnlyReferences(text string) bool { return references().MatchString(text) }

func startsWord(text string) bool {
	return text != "" && !strings.ContainsRune(" \t\r\n,:：]}/", rune(text[0]))
}

// endAt returns the offset of the first of stops at or after start, or the length of text if there is none.
func endAt(text string, start int, stops string) int {
	if n := strings.IndexAny(text[start:], stops); n >= 0 {
		return start + n
	}
	return len(text)
}

// quotedAt reads the quoted string that opens at start, if there is one. An unclosed string ends with its line, and a
// quote in the middle of a word does not close it.
func quotedAt(text string, start int) (inside span, end int, ok bool) {
	var closers []string
	for _, kind := range [][]string{{`"`}, {`'`}, {"“", "”", `"`}, {"”", "“", `"`}, {"‘", "’", `'`}, {"`"}} {
		if strings.HasPrefix(text[start:], kind[0]) {
			closers, inside.from = kind, start+len(kind[0])
		}
	}
	if closers == nil {
		return inside, start, false
	}
	for end = inside.from; end < len(text) && text[end] != '\n'; end++ {
		if text[end] == '\\' {
			end++
			continue
		}
		for _, closer := range closers {
			if rest, closes := strings.CutPrefix(text[end:], closer); closes && !startsWord(rest) {
				return span{inside.from, end}, end + len(closer), true
			}
		}
	}
	end = min(end, len(text))
	return span{inside.from, inside.from + len(strings.TrimRight(text[inside.from:end], " \t\r,}]"))}, end, true
}

// looseScanner reads JSON5 that may be invalid, to learn which key each value is under.
type looseScanner struct {
	text  string
	known *secret.Set
	found []span

	open  []container
	name  string // the key whose value comes next or, in a list, the previous item
	named bool
}

// container is an object or a list that is being read.
type container struct {
	list   bool
	secret bool // its values are secrets
}

func (s *looseScanner) values() []span {
	s.open = []container{{}}
	for at := 0; at < len(s.text); {
		switch c, rest := s.text[at], s.text[at:]; {
		case strings.HasPrefix(rest, "//"):
			at = endAt(s.text, at, "\n\r\u2028\u2029")
		case strings.HasPrefix(rest, "/*") && strings.Contains(rest[2:], "*/"):
			at += strings.Index(rest[2:], "*/") + 4
		case strings.HasPrefix(rest, "/*"): // this comment is never closed, so no later one is either
			s.text = s.text[:at] + strings.ReplaceAll(rest, "/*", "  ")
		case c == '{' || c == '[':
			s.enter(c == '[')
			at++
		case c == '}' || c == ']':
			s.open, s.named = s.open[:max(len(s.open)-1, 1)], false
			at++
		case c == ',':
			s.named = s.named && s.open[len(s.open)-1].list
			at++
		case c <= ' ' || c == ':' || c == '=':
			at++
		case strings.HasPrefix(rest, "："):
			at += len("：")
		default:
			at = s.scalar(at)
		}
	}
	return s.found
}

func (s *looseScanner) enter(list bool) {
	name := strings.ToLower(s.name)
	secret := name == "env" || name == "vars" || name == "headers" || IsCredential(name) || list && resemblesCredential(name)
	s.open, s.named = append(s.open, container{list: list, secret: s.named && secret}), false
}

// scalar reads a key or a value, and returns where it ends.
func (s *looseScanner) scalar(at int) int {
	in := s.open[len(s.open)-1]
	inside, end, quoted := quotedAt(s.text, at)
	if !quoted {
		end = max(endAt(s.text, at, " \t\r\n,:：=\"'{}[]/"), at+1)
		inside = span{at, end}
	}
	word := s.text[inside.from:inside.to]
	escaped := strings.Contains(word, `\`)
	if escaped {
		if value, err := json5.Parse(`{` + s.text[at:end] + `:0}`); err == nil && len(value.Children) == 1 {
			word = value.Children[0].Key
		}
	}
	var hide bool
	switch {
	case in.list:
		hide = in.secret || s.named && strings.HasPrefix(s.name, "-") && IsCredential(s.name)
		s.name, s.named = word, true
	case !s.named:
		s.name, s.named = word, true
	default:
		points := slices.Contains([]string{includeKey, "source", "provider", "id"}, s.name) // these keys only say where a secret is kept
		hide = in.secret && !points || IsCredential(s.name) || quoted && resemblesCredential(s.name)
		s.named = false
	}
	if hide && !quoted {
		if hide = !slices.Contains([]string{"true", "false", "null"}, word); hide {
			end = endAt(s.text, at, ",\n")
			end = at + max(len(strings.TrimRight(s.text[at:end], " \t\r]")), 1)
			for end > at+1 && strings.ContainsRune("} ", rune(s.text[end-1])) && !isOnlyReferences(s.text[at:end]) {
				end--
			}
			inside.to = end
		}
	}
	if hide || escaped && s.known.Mask(word) != word {
		s.found = append(s.found, inside)
	}
	return end
}

// resemblesCredential is like IsCredential, but also accepts a misspelt name.
func resemblesCredential(name string) bool {
	return IsCredential(name) || len(name) > 4 && texts.Nearest(name, []string{"apiKey", "token", "botToken", "password", "clientSecret"}) != ""
}
