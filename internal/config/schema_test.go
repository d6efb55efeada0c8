package config

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"chela/internal/testkit/check"
)

var update = flag.Bool("update", false, "rewrite the key reference in the manual")

func TestSchemaJudgesConfigs(t *testing.T) {
	data, err := json.Marshal(Schema(BuiltIn))
	check.Equal(t, err, nil)
	var parsed jsonschema.Schema
	check.Equal(t, json.Unmarshal(data, &parsed), nil)
	resolved, err := parsed.Resolve(nil)
	check.Must(t, err)
	for config, valid := range map[string]bool{
		`{"agents": {"defaults": {"model": "a/b"}}, "gateway": {"auth": {"token": {"source": "env", "id": "A"}}}}`: true,
		`{"gateway": {"port": 0}}`:    false,
		`{"gateway": {"bind": "x"}}`:  false,
		`{"tools": {"deny": "exec"}}`: false,
	} {
		var value any
		check.Equal(t, json.Unmarshal([]byte(config), &value), nil)
		if err := resolved.Validate(value); (err == nil) != valid {
			t.Errorf("%s: got %v", config, err)
		}
	}
}

// manual writes the key reference. A struct that occurs again points to its first place.
type manual struct {
	strings.Builder
	schema schema
	seen   map[reflect.Type]string
}

func (m *manual) key(key string, f field) {
	t, inner := indirect(f.typ), key
	for ; !isFreeForm(t) && (t.Kind() == reflect.Map || t.Kind() == reflect.Slice); t = indirect(t.Elem()) {
		inner += map[reflect.Kind]string{reflect.Map: ".NAME", reflect.Slice: "[]"}[t.Kind()]
	}
	doc, fields := f.tag.Get("doc"), []field(nil)
	if t.Kind() == reflect.Struct {
		fields = m.schema.fields(t)
	}
	kind, _ := m.schema.describe(t, f)["type"].(string)
	switch {
	case m.seen[t] != "" && len(fields) > 1:
		kind, fields = "as `"+m.seen[t]+"`", nil
	case fields != nil:
		kind, m.seen[t] = "object", inner
	case f.secret:
		kind = "secret"
	case f.is("path"):
		kind = "path"
	case len(f.list("enum")) > 0:
		kind = strings.Join(f.list("enum"), ", ")
	}
	if alias := f.tag.Get("alias"); alias != "" {
		doc += " Also spelled `" + alias + "`."
	}
	if fields == nil || doc != "" {
		fmt.Fprintf(m, "| `%s` | %s | %s | %s |\n", inner, kind, f.tag.Get("default"), strings.ReplaceAll(doc, "|", `\|`))
	}
	for _, child := range fields {
		m.key(inner+"."+child.name, child.under(f))
	}
}

func TestManualListsEveryKey(t *testing.T) {
	const path, mark = "../../docs/configuration.md", "<!-- Written by `go test ./internal/config -update` from here on. -->\n"
	data, err := os.ReadFile(path)
	intro, written, found := strings.Cut(strings.ReplaceAll(string(data), "\r\n", "\n"), mark)
	if err != nil || !found {
		t.Fatalf("no key reference in %s: %v", path, err)
	}
	m := manual{schema: newSchema(BuiltIn.Platforms), seen: map[reflect.Type]string{}}
	for _, f := range m.schema.fields(reflect.TypeFor[Config]()) {
		fmt.Fprintf(&m, "\n### %s\n\n| Key | Value | Default | Meaning |\n|---|---|---|---|\n", f.name)
		m.key(f.name, f)
	}
	if *update {
		check.Equal(t, os.WriteFile(path, []byte(intro+mark+m.String()), 0o600), nil)
	} else if written != m.String() {
		t.Error("the manual's key reference is out of date; run go test ./internal/config -update")
	}
}
