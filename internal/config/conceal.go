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

// span is a stretch of a file's text, in bytes.
type span struct{ from, to int }

// secretSpans finds what must not be shown of a config file, in order and none across a line's end.
// It needs no valid JSON5, since a broken file is the one most in need of editing, and it looks
// into comments, where old keys are left. It errs towards hiding, which loses nothing.
func secretSpans(text string, known *secret.Set) []span {
	found := (&scan{text: text, known: known}).values()
	for _, pattern := range secretShapes() {
		for _, at := range pattern.FindAllStringSubmatchIndex(text, -1) {
			found = append(found, span{at[2], at[3]})
		}
	}
	for _, at := range known.Find(text) {
		found = append(found, span{at[0], at[1]})
	}
	found = append(found, assignedSecrets(text)...)
	found = slices.DeleteFunc(found, func(s span) bool { return onlyRefers(text[s.from:s.to]) })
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
				end-- // what continues a string stays, so that the text is as valid as it was
			}
			if end > s.from {
				lines = append(lines, span{s.from, end})
			}
			s.from += len(line) + 1
		}
	}
	return lines
}

// secretShapes are what gives a secret away wherever it stands. The first group is the secret.
var secretShapes = sync.OnceValue(func() (patterns []*regexp.Regexp) {
	for _, pattern := range []string{
		`://[^\s/:@"']*:([^\s/"']+)@`,
		`\b((?:sk|xox[a-z]|xapp|gh[pousr]|github_pat|glpat|gsk|hf)[-_][\w-]{12,}|AIza[\w-]{20,}|\d{6,}:[\w-]{30,})`,
		`([\w-]*[A-Za-z0-9]{32}[\w-]*)`,
		`(?i)\bBearer +([\w.~+/=-]{12,})`,
		`(?i)(\[?secret hidden(?: \d+)?\]?)`, // so that the file's own words are never taken for a stand-in
	} {
		patterns = append(patterns, regexp.MustCompile(pattern))
	}
	return patterns
})

var assignment = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`([\w-]+)\\?["'“”‘’]?[ \t]*[:=：][ \t]*`)
})

// assignedSecrets finds name: value and name=value with no regard to what is around them: in a
// comment, an address or an argument, or after a stray quote.
func assignedSecrets(text string) (found []span) {
	const shortestWord = 8 // less is more likely prose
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

// onlyRefers reports whether text is empty, or names variables and holds no secret of its own.
func onlyRefers(text string) bool { return references().MatchString(text) }

func startsWord(text string) bool {
	return text != "" && !strings.ContainsRune(" \t\r\n,:：]}/", rune(text[0]))
}

// endAt returns where the first of the stops is from start on, or the text's end.
func endAt(text string, start int, stops string) int {
	if n := strings.IndexAny(text[start:], stops); n >= 0 {
		return start + n
	}
	return len(text)
}

// quotedAt reads the string that opens at start, if one does. One that is never closed ends with
// its line, and a quote in the middle of a word closes nothing.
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

// scan reads JSON5 loosely, to learn which key each value is under.
type scan struct {
	text  string
	known *secret.Set
	found []span

	open  []holder
	name  string // the key that waits for its value, or in a list the item before
	named bool
}

// holder is an object or a list that is being read.
type holder struct {
	list   bool
	secret bool // its values are
}

func (s *scan) values() []span {
	s.open = []holder{{}}
	for at := 0; at < len(s.text); {
		switch c, rest := s.text[at], s.text[at:]; {
		case strings.HasPrefix(rest, "//"):
			at = endAt(s.text, at, "\n\r\u2028\u2029")
		case strings.HasPrefix(rest, "/*") && strings.Contains(rest[2:], "*/"):
			at += strings.Index(rest[2:], "*/") + 4
		case strings.HasPrefix(rest, "/*"): // never closed, and no later one is either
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

func (s *scan) enter(list bool) {
	name := strings.ToLower(s.name)
	secret := name == "env" || name == "vars" || name == "headers" || IsCredential(name) || list && holdsSecret(name)
	s.open, s.named = append(s.open, holder{list: list, secret: s.named && secret}), false
}

// scalar reads a key or a value, and returns where it ends.
func (s *scan) scalar(at int) int {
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
		points := slices.Contains([]string{includeKey, "source", "provider", "id"}, s.name) // to where a secret is
		hide = in.secret && !points || IsCredential(s.name) || quoted && holdsSecret(s.name)
		s.named = false
	}
	if hide && !quoted {
		if hide = !slices.Contains([]string{"true", "false", "null"}, word); hide {
			end = endAt(s.text, at, ",\n")
			end = at + max(len(strings.TrimRight(s.text[at:end], " \t\r]")), 1)
			for end > at+1 && strings.ContainsRune("} ", rune(s.text[end-1])) && !onlyRefers(s.text[at:end]) {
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

// holdsSecret is IsCredential, allowing for a slip of the hand.
func holdsSecret(name string) bool {
	return IsCredential(name) || len(name) > 4 && texts.Nearest(name, []string{"apiKey", "token", "botToken", "password", "clientSecret"}) != ""
}
