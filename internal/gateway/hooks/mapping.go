package hooks

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"chela/internal/config"
)

// taskFromMapping builds a task from the first mapping that matches the request.
func taskFromMapping(cfg config.Hooks, path string, r *http.Request, body []byte) (task, error) {
	if err := json.Unmarshal(body, new(json.RawMessage)); err != nil {
		return task{}, decodeError(err)
	}
	for _, m := range cfg.Mappings {
		if wanted := strings.Trim(m.Match.Path, "/"); wanted != "" && wanted != path || m.Match.Source != "" && m.Match.Source != gjson.GetBytes(body, "source").String() {
			continue
		}
		if m.Transform.Module != "" {
			return task{}, statusErrorf(http.StatusNotImplemented, "this mapping has a JavaScript transform, which chela does not run; give it a messageTemplate in its place")
		}
		fill := func(template string) string { return render(template, path, r, body) }
		return task{
			wake: m.Action == "wake", Text: fill(cmp.Or(m.TextTemplate, m.MessageTemplate, "{{payload}}")), Mode: m.WakeMode,
			Message: fill(cmp.Or(m.MessageTemplate, m.TextTemplate, "{{payload}}")), Name: cmp.Or(fill(m.Name), m.ID, path), AgentID: m.AgentID,
			SessionKey: fill(m.SessionKey), sessionFromConfig: !strings.Contains(m.SessionKey, "{{"),
			Deliver: &m.Deliver, Channel: m.Channel, To: fill(m.To), Model: m.Model, Thinking: m.Thinking, TimeoutSeconds: m.TimeoutSeconds,
		}, nil
	}
	return task{}, statusErrorf(http.StatusNotFound, "nothing in hooks.mappings takes this request")
}

// render fills a template in one pass, so that a placeholder in the payload stays text.
func render(template, path string, r *http.Request, body []byte) string {
	var out strings.Builder
	for {
		before, rest, _ := strings.Cut(template, "{{")
		name, after, closed := strings.Cut(rest, "}}")
		if !closed {
			return out.String() + template
		}
		out.WriteString(before + placeholderValue(strings.TrimSpace(name), path, r, body))
		template = after
	}
}

func placeholderValue(name, path string, r *http.Request, body []byte) string {
	switch first, rest, _ := strings.Cut(name, "."); {
	case name == "payload":
		return string(body)
	case name == "path":
		return path
	case name == "now":
		return time.Now().UTC().Format(time.RFC3339)
	case first == "query" && rest != "":
		return r.URL.Query().Get(rest)
	case first == "headers" && rest != "": // A header may hold the token, which is later masked like any other secret.
		return r.Header.Get(rest)
	case first == "payload":
		name = rest
	}
	steps := strings.FieldsFunc(name, func(c rune) bool { return c == '.' || c == '[' || c == ']' })
	for i := range steps {
		steps[i] = gjson.Escape(steps[i])
	}
	return gjson.GetBytes(body, strings.Join(steps, ".")).String()
}
