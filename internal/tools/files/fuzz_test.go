package files

import (
	"strings"
	"testing"
)

// FuzzIgnoreRules checks that any .gitignore can be used, and that its last rule has the last word.
func FuzzIgnoreRules(f *testing.F) {
	f.Add("# a\r\n/b/**\n!*.go\n{c,d}/\ne\\ \n[", "b/c.go")
	f.Fuzz(func(t *testing.T, text, name string) {
		ignored(parseRules("/w", text), "/w/"+name, strings.HasSuffix(name, "r"))
		if ignored(parseRules("/w", text+"\n!kept"), "/w/kept", false) || !ignored(parseRules("/w", text+"\ngone"), "/w/gone", false) {
			t.Error("the last rule did not hold")
		}
	})
}
