package fakemodel

import (
	"context"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"chela/internal/testkit/check"
)

func post(ctx context.Context, s *Server, api, fields string) (int, string, error) {
	path := "/v1/chat/completions"
	if api == Anthropic {
		path = "/v1/messages"
	}
	body := `{"model":"m","stream":true,"max_tokens":2000,` + fields + `}`
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, s.URL+path, strings.NewReader(body))
	if err != nil {
		return 0, "", err
	}
	req.Header.Set("Anthropic-Version", "2023-06-01")
	req.Header.Set("Authorization", "Bearer k")
	resp, err := s.http.Client().Do(req)
	if err != nil {
		return 0, "", err
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	return resp.StatusCode, string(text), err
}

func messages(list ...string) string { return `"messages":[` + strings.Join(list, ",") + `]` }

func turn(role string, blocks ...string) string {
	return `{"role":"` + role + `","content":[` + strings.Join(blocks, ",") + `]}`
}

const (
	hi     = `{"role":"user","content":"hi"}`
	call   = `{"role":"assistant","content":"","tool_calls":[{"id":"a","function":{"name":"read","arguments":"{}"}}]}`
	result = `{"role":"tool","tool_call_id":"a","content":"ok"}`
	use    = `{"type":"tool_use","id":"a","name":"read","input":{}}`
	used   = `{"type":"tool_result","tool_use_id":"a","content":"ok"}`
	pixel  = `{"type":"image","source":{"media_type":"image/gif","data":"R0lGODlhAQABAAAAACw="}}`
	marked = `{"type":"text","text":"x","cache_control":{"type":"ephemeral"}}`
)

func TestRefusesWhatProvidersRefuse(t *testing.T) {
	edit := func(s, old, with string) string { return strings.Replace(s, old, with, 1) }
	tool := func(schema string) string {
		return messages(hi) + `,"tools":[{"name":"t","input_schema":` + schema + `}]`
	}
	function := func(property string) string {
		return messages(hi) + `,"tools":[{"type":"function","function":{"name":"t","parameters":{"type":"object","properties":{"a":` + property + `}}}}]`
	}
	loop := messages(hi, turn("assistant", use), turn("user", used))
	for _, c := range []struct {
		api          string
		option       Option
		fields, want string
	}{
		{OpenAI, 0, messages(edit(hi, "hi", "\xe4\xb8")), "UTF-8"},
		{OpenAI, 0, messages(hi, call), "without results"},
		{OpenAI, 0, messages(hi, call, hi, result), "without results"},
		{OpenAI, 0, messages(hi, result), "no open call"},
		{OpenAI, 0, messages(hi, edit(call, `"{}"`, `"{\"a"`), result), "JSON object"},
		{OpenAI, 0, messages(hi, edit(call, `"a"`, `"`+strings.Repeat("a", 41)+`"`)), "too long"},
		{OpenAI, 0, messages(hi, edit(call, "read", "a.b"), result), "name"},
		{OpenAI, 0, messages(hi, `{"role":"assistant","content":""}`, hi), "text or calls"},
		{OpenAI, 0, messages(hi, call, edit(result, `"ok"`, `[{"type":"image_url"}]`)), "role user"},
		{OpenAI, 0, messages(hi) + `,"tools":[]`, "1 to 128"},
		{OpenAI, Minimal, messages(hi) + `,"prompt_cache_key":"k"`, "prompt_cache_key"},
		{OpenAI, 0, function(`{"type":"string","pattern":"^(?!a)"}`), "regex"},
		{OpenAI, Moonshot, function(`{}`), "either type or anyOf"},
		{OpenAI, Moonshot, function(`{"type":"string","anyOf":[{"type":"string"}]}`), "either type or anyOf"},
		{OpenAI, Moonshot, function(`{"type":"object","required":["b"]}`), "does not define"},
		{OpenAI, Minimal, messages(hi, hi), "alternate"},
		{OpenAI, DeepSeek, messages(hi, call, result), "passed back"},
		{OpenAI, Mistral, messages(hi, call, result), "nine"},
		{Anthropic, 0, messages(edit(hi, "hi", " ")), "non-empty"},
		{Anthropic, 0, messages(hi, turn("assistant", marked)), "end with a user"},
		{Anthropic, 0, messages(hi, turn("assistant", use), turn("user", marked, used)), "without results"},
		{Anthropic, 0, edit(loop, `"content":"ok"`, `"is_error":true,"content":[`+pixel+`]`), "is_error"},
		{Anthropic, 0, edit(loop, `,"input":{}`, ""), "JSON object"},
		{Anthropic, 0, strings.ReplaceAll(loop, `"a"`, `"functions.read:0"`), "must be unique and match"},
		{Anthropic, 0, messages(hi, turn("assistant", use), turn("user", used), turn("assistant", use), turn("user", used)), "unique"},
		{Anthropic, 0, messages(turn("user", marked, marked, marked, marked, marked)), "maximum of 4"},
		{Anthropic, 0, messages(hi, turn("assistant", `{"type":"thinking","thinking":"x","signature":"y"}`), hi), "signature"},
		{Anthropic, 0, loop + `,"thinking":{"type":"enabled","budget_tokens":1024}`, "start with a thinking"},
		{Anthropic, 0, messages(hi) + `,"thinking":{"type":"enabled","budget_tokens":2000}`, "budget_tokens"},
		{Anthropic, 0, messages(hi) + `,"temperature":0`, "temperature"},
		{Anthropic, 0, messages(turn("user", `{"type":"image","source":{"media_type":"image/png","data":"AAAA"}}`)), "image"},
		{Anthropic, 0, tool(`{"type":"object","properties":{},"anyOf":[]}`), "top level"},
		{Anthropic, 0, tool(`{"type":"object","properties":{"ids[]":{}}}`), "property key"},
		{Anthropic, 0, tool(`{"type":"object","properties":{"ids":{"type":"array"}}}`), "missing items"},
	} {
		s := Start(c.option)
		status, body, err := post(t.Context(), s, c.api, c.fields)
		s.Close()
		if err != nil || status != http.StatusBadRequest || !strings.Contains(body, c.want) || len(s.Violations()) != 1 {
			t.Errorf("%s: got %d %s (%v), want a refusal with %q", c.fields, status, body, err, c.want)
		}
	}
}

func TestBothAPIsReadAlike(t *testing.T) {
	s := New(t)
	s.Play(Reply{Text: "one"}, Reply{Text: "two"})
	more := `{"role":"user","content":"more"}`
	for i, c := range []struct{ api, fields, want string }{
		{OpenAI, messages(hi, call, result, more), "one"},
		{Anthropic, messages(hi, turn("assistant", use), turn("user", used, `{"type":"text","text":"more"}`)), "two"},
		{OpenAI, messages(hi, call, result, more), "two"},
	} {
		if _, body, err := post(t.Context(), s, c.api, c.fields); err != nil || !strings.Contains(body, `"`+c.want+`"`) {
			t.Fatalf("reply %d: %s (%v)", i, body, err)
		}
		r := s.Requests()[i]
		if r.Said() != "hi\nmore" || r.Fresh() != "more" || !slices.Equal(r.Results(), []string{"ok"}) || r.Key != "k" {
			t.Errorf("request %d: %+v", i, r.Messages)
		}
	}
}

func TestNoticesAClientThatLeaves(t *testing.T) {
	s := New(t, NoRecord)
	s.Play(Reply{Hang: true})
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer cancel()
		_ = s.AwaitRequests(ctx, 1)
	}()
	if _, _, err := post(ctx, s, OpenAI, messages(hi)); err == nil {
		t.Error("a hung reply was answered")
	}
	if err := s.AwaitDisconnects(t.Context(), 1); err != nil {
		t.Error(err)
	}
	check.Equal(t, len(s.Requests()), 0, "a request was recorded")
}
