package gateway

import (
	"net/http"
	"testing"

	"chela/internal/store"
	"chela/internal/testkit/check"
)

func TestInvokeObeysPolicyAndLeavesNoTrace(t *testing.T) {
	t.Parallel()
	r := start(t, `tools: {deny: ["write"]}, gateway: {tools: {deny: ["g*"]}}`)
	r.Write("note.txt", "mark-note")
	invoke := func(body string, wantStatus int, parts ...string) {
		t.Helper()
		status, text := r.request(http.MethodPost, "/tools/invoke", body, bearer(token))
		if check.Contains(t, text, parts...); status != wantStatus {
			t.Errorf("%s gave %d, want %d: %s", body, status, wantStatus, text)
		}
	}
	if status, _ := r.request(http.MethodPost, "/tools/invoke", `{"tool": "sessions_list"}`); status != http.StatusUnauthorized {
		t.Errorf("without the token: %d", status)
	}
	invoke(`{"tool": "read", "args": {"path": "note.txt"}}`, 200, `"ok":true`, "mark-note")
	invoke(`{"tool": "sessions_list", "action": "json"}`, 200, `"details":{"count":0`)
	invoke(`{"tool": "session_status", "sessionKey": "main"}`, 200, mainKey)
	invoke(`{"tool": "read", "args": {}}`, 400, `"ok":false`, "path")
	for _, body := range []string{``, `[]`, `{"args": {}}`, `{"tool": "read", "args": 3}`, `{"tool": "read", "dryRun": true}`, `{"tool": "read", "sessionKey": "agent:no:x"}`} {
		invoke(body, 400, "invalid_request")
	}
	for _, name := range []string{"exec", "EXEC", "bash", "shell", "functions.exec", "sessions_spawn", "write", "grep", "nothing"} {
		invoke(`{"tool": "`+name+`", "args": {"command": "echo x > ran"}}`, 404, "not_found")
	}
	page, err := r.App.Sessions.List(t.Context(), store.SessionFilter{})
	if err != nil || page.Total != 0 || len(r.Model.Requests()) != 0 || r.Read("ran") != "" {
		t.Errorf("it left %+v (%v), and asked the model %d times", page.Sessions, err, len(r.Model.Requests()))
	}

	r.App.Reconfigure(r.Config(`gateway: {tools: {allow: ["group:runtime"]}}`))
	invoke(`{"tool": "exec", "args": {"command": "echo mark-$((1+1))"}}`, 200, "mark-2")
	invoke(`{"tool": "process", "action": "list"}`, 200)
}
