package plugin

import (
	"strings"
	"testing"

	"chela/internal/config"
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
	f.Add([]byte(`{"name":"a","command":["x"],"channel":{"id":"b","name":"飞书","credentials":[{"key":"c"}],"settings":[{"key":"d","type":"list"}]}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := parseManifest(data)
		if err == nil && m.Channel != nil {
			schema := config.Schema(config.Registry{Platforms: config.Platforms{m.Channel.platform(m.Name)}})
			check.Contains(t, schema["properties"].(map[string]any)["channels"], m.Channel.ID+":")
		}
		if err == nil && (strings.ContainsAny(m.Name, `./\`) || len(m.Tools) > 0 && len(m.Command) == 0) {
			t.Errorf("accepted %+v", m)
		}
	})
}
