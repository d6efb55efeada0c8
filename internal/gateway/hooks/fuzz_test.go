package hooks

import (
	"encoding/json"
	"net/http/httptest"
	"strings"
	"testing"
)

// FuzzRender checks that any template can be filled, and that a payload's text arrives as it is.
func FuzzRender(f *testing.F) {
	f.Add("{{messages[0].from}} {{ headers.X }} {{query.a}} {{", "{{path}}")
	f.Fuzz(func(t *testing.T, template, text string) {
		text, r := strings.ToValidUTF8(text, ""), httptest.NewRequest("POST", "/hooks/mail?a=b", nil)
		body, _ := json.Marshal(map[string]any{"messages": []any{map[string]string{"from": text}}})
		if got := render("{{messages[0].from}}"+template, "mail", r, body); !strings.HasPrefix(got, text) ||
			!strings.Contains(template, "{{") && got != text+template {
			t.Errorf("%q", got)
		}
	})
}
