package plugin

import (
	"strings"
	"testing"

	"chela/internal/testkit/check"
)

func TestABadManifestNamesItsFault(t *testing.T) {
	for text, want := range map[string]string{
		"{\n\"name\": \"a\",\n}":                   "line 3",
		`{"name":"../a"}`:                          "characters",
		`{"name":"a","hooks":{"before":["exec"]}}`: `unknown field "before"`,
		`{"name":"a","command":"run"}`:             "command cannot be a JSON string",
		`{"name":"a","hooks":{"prompt":true}}`:     "need a program",
		`{"name":"a","skills":["../x"]}`:           "inside the plugin",

		`{"name":"a","command":["x"],"hooks":{"beforeTool":["["]}}`:           "glob",
		`{"name":"a","command":["x"],"tools":[{"name":"t"},{"name":"T"}]}`:    "two tools",
		`{"name":"a","command":["x"],"tools":[{"name":"t","parameters":[]}]}`: "JSON Schema",
	} {
		_, err := parseManifest([]byte(text))
		check.ErrorContains(t, err, want, text)
	}
}

func FuzzManifest(f *testing.F) {
	f.Add([]byte("\ufeff" + `{"name":"a","command":["x"],"tools":[{"name":"t"}],"hooks":{"beforeTool":["*"]}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if m, err := parseManifest(data); err == nil && (strings.ContainsAny(m.Name, `./\`) || len(m.Tools) > 0 && len(m.Command) == 0) {
			t.Errorf("accepted %+v", m)
		}
	})
}
