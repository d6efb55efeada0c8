package config

import (
	"slices"
	"strings"
)

// variableLoader is the step of a load that expands the variables in the tree.
type variableLoader struct {
	*loader
	expandedBytes int
}

// expand replaces each ${NAME} and ${NAME:-default} in the strings at and below n. The default is used if the
// variable is unset or empty. If there is no default, the reference stays as it is written.
func (l *variableLoader) expand(n *node) {
	for _, child := range n.children {
		l.expand(child)
	}
	if n.kind != kindString || n.expanded || !strings.Contains(n.text, "${") {
		return
	}
	text := l.substitute(n, n.text, 0)
	if l.expandedBytes > maxBytes {
		l.fail(n, "the variables in the config expand to more than 4 MiB")
		return
	}
	n.text, n.expanded = text, true
}

// maxDefaultDepth limits defaults that refer to variables with defaults of their own.
const maxDefaultDepth = 8

// substitute expands a piece of n's text, and records in n the variables that it refers to.
func (l *variableLoader) substitute(n *node, text string, depth int) string {
	var out strings.Builder
	for l.expandedBytes <= maxBytes {
		before, after, found := strings.Cut(text, "${")
		if !found {
			break
		}
		name := after[:variableLength(after)]
		rest, hasDefault := strings.CutPrefix(after[len(name):], ":-")
		if name == "" || !hasDefault && !strings.HasPrefix(rest, "}") {
			out.WriteString(before + "${")
			text = after
			continue
		}
		end := closingBrace(rest)
		if end < 0 || depth > maxDefaultDepth {
			break
		}
		value := text[len(before) : len(text)-len(rest)+end+1]
		switch escaped := strings.HasSuffix(before, "$"); {
		case escaped:
			before = before[:len(before)-1]
		case l.cfg.Env[name] != "":
			value = l.cfg.Env[name]
			n.used = append(n.used, name)
		case hasDefault:
			value = l.substitute(n, rest[:end], depth+1)
		default:
			n.unset = append(n.unset, name)
		}
		if hasDefault {
			n.defaults = append(n.defaults, rest[:end])
		}
		l.expandedBytes += len(value)
		out.WriteString(before + value)
		text = rest[end+1:]
	}
	return out.String() + text
}

// closingBrace returns the index of the first unmatched } in text, or -1.
func closingBrace(text string) int {
	open := 0
	for i, c := range []byte(text) {
		switch c {
		case '{':
			open++
		case '}':
			if open--; open < 0 {
				return i
			}
		}
	}
	return -1
}

// literalDefaults returns the defaults in n's text that are values themselves, and name no variable.
func (n *node) literalDefaults() []string {
	return slices.DeleteFunc(slices.Clone(n.defaults), func(text string) bool { return text == "" || strings.Contains(text, "${") })
}
