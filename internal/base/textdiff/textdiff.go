// Package textdiff compares two versions of a file, and knows which files must not be shown in a diff.
package textdiff

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"
)

// MaxBytes is the size of the largest file that is worth comparing.
const MaxBytes = 2 << 20

// Hunks returns a unified diff without the lines that name the files. It is empty if the texts are the same.
func Hunks(before, after string) string {
	patch := string(diff.Diff("a", []byte(before), "b", []byte(after)))
	if start := strings.Index(patch, "\n@@ "); start >= 0 {
		return patch[start+1:]
	}
	return ""
}

// NamedForKeys reports whether a file has a name under which people keep keys that chela may not know.
func NamedForKeys(path string) bool {
	name := strings.ToLower(filepath.Base(path))
	return slices.ContainsFunc([]string{
		".env", ".env.*", "*.env", ".envrc", ".netrc", ".npmrc", ".pypirc", ".pgpass", ".git-credentials", "*.pem", "*.key", "*.tfvars",
		"credentials", "credentials.json", "secrets.json", "secrets.y*ml", "secrets.toml",
	}, func(pattern string) bool {
		matches, _ := filepath.Match(pattern, name) // the patterns are valid
		return matches
	})
}

// HoldsPrivateKey reports whether a text has a private key in the PEM or PGP format.
func HoldsPrivateKey(text string) bool {
	return strings.Contains(text, "PRIVATE KEY-----") || strings.Contains(text, "PRIVATE KEY BLOCK-----")
}
