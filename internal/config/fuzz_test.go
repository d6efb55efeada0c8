package config

import (
	"strings"
	"testing"
)

func FuzzDuration(f *testing.F) {
	f.Add("1.5d 2h")
	f.Add("30")
	f.Fuzz(func(t *testing.T, text string) {
		length, err := ParseDuration(text)
		if again, _ := ParseDuration(length.String()); err == nil && (length < 0 || again != length) {
			t.Errorf("%v, and then %v", length, again)
		}
	})
}

// FuzzDotenv checks that any file can be read, and that a quoted value in front of it comes through whole.
func FuzzDotenv(f *testing.F) {
	f.Add("a\"$b\n\\n", "export B='c' # d\r\nE=\"f\nG")
	f.Fuzz(func(t *testing.T, value, rest string) {
		vars, skipped := parseDotenv(`KEPT="` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(value) + "\"\n" + rest)
		if strings.ContainsAny(value, "\r\x00") || strings.Contains(strings.ReplaceAll(rest, "\ufeff", ""), "KEPT") {
			return
		}
		if vars["KEPT"] != value || len(skipped) > 0 && skipped[0] <= 1+strings.Count(value, "\n") {
			t.Errorf("%q, skipping the lines %v", vars, skipped)
		}
	})
}

func FuzzPatch(f *testing.F) {
	f.Add(`{"a.b[0]": 1, c: {d: {}, "e.f": null}}`)
	f.Fuzz(func(t *testing.T, text string) {
		if settings, err := parsePatch(text); err == nil && (len(settings) == 0 || len(settings) > maxPatchKeys) {
			t.Errorf("%d settings", len(settings))
		}
	})
}
