package email

import (
	"errors"
	"strings"
)

const authResultsField = "Authentication-Results"

// authResults is an Authentication-Results header (RFC 8601), in lower case.
type authResults struct {
	server string // the authserv-id
	checks []authCheck
}

// authCheck is one result, such as dkim=pass header.d=example.com.
type authCheck struct {
	method, result string
	properties     map[string]string
}

// domain returns the domain in the first of some properties that the check has.
func (c authCheck) domain(properties ...string) string {
	for _, name := range properties {
		if value, ok := c.properties[name]; ok {
			return domainOf(strings.Trim(value, "<>"))
		}
	}
	return ""
}

var errAuthSyntax = errors.New("its Authentication-Results header cannot be read")

// parseAuthResults is strict, because servers copy text that the sender chose into the header's values and comments.
func parseAuthResults(value string) (results authResults, err error) {
	clauses, err := splitClauses(value)
	if err != nil {
		return results, err
	}
	if len(clauses[0]) == 0 || strings.Contains(clauses[0][0], "=") {
		return results, errors.New("its Authentication-Results header does not name the server that wrote it")
	}
	results.server = clauses[0][0]
	for _, words := range clauses[1:] {
		if len(words) == 0 {
			continue
		}
		check := authCheck{properties: map[string]string{}}
		check.method, check.result, _ = strings.Cut(words[0], "=")
		check.method, _, _ = strings.Cut(check.method, "/") // a version may follow
		for _, word := range words[1:] {
			name, value, _ := strings.Cut(word, "=")
			if _, twice := check.properties[name]; twice {
				return results, errAuthSyntax
			}
			check.properties[name] = value
		}
		results.checks = append(results.checks, check)
	}
	return results, nil
}

// splitClauses cuts a header at its semicolons, and each clause into words. It drops comments, and the quotes around strings.
func splitClauses(value string) ([][]string, error) {
	clauses, word := [][]string{nil}, []byte(nil)
	endWord := func() {
		if last := len(clauses) - 1; len(word) > 0 {
			clauses[last], word = append(clauses[last], string(word)), nil
		}
	}
	depth, quoted := 0, false
	for i := 0; i < len(value); i++ {
		c := value[i]
		if 'A' <= c && c <= 'Z' { // not strings.ToLower, which also turns some other letters into ASCII
			c += 'a' - 'A'
		}
		switch {
		case c == '\\' && i+1 < len(value) && (quoted || depth > 0):
			if i++; quoted {
				word = append(word, '\\', value[i])
			}
		case c == '"' && depth > 0: // A quoted sender in a comment could close that comment, and go on with results of its own.
			return nil, errAuthSyntax
		case c == '"':
			quoted = !quoted
		case quoted:
			word = append(word, c)
		case c == '(':
			endWord()
			depth++
		case c == ')':
			if depth--; depth < 0 {
				return nil, errAuthSyntax
			}
		case depth > 0:
		case c == ';':
			endWord()
			clauses = append(clauses, nil)
		case c <= ' ':
			endWord()
		default:
			word = append(word, c)
		}
	}
	if endWord(); quoted || depth > 0 {
		return nil, errAuthSyntax
	}
	return clauses, nil
}
