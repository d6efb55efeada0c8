package gateway

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"

	"chela/internal/api/protocol"
	"chela/internal/base/errs"
	"chela/internal/base/texts"
	"chela/internal/core/llm"
	"chela/internal/core/tool"
	"chela/internal/core/work"
	"chela/internal/engine/runner"
	"chela/internal/store"
)

type invocation struct {
	Tool, Action, SessionKey string
	Args                     map[string]json.RawMessage
	DryRun                   bool
}

// serveInvoke makes one tool call, with no model.
func (s *Server) serveInvoke(w http.ResponseWriter, r *http.Request) {
	fail := func(status int, kind, message string) {
		protocol.WriteJSON(w, status, object{"ok": false, "error": object{"type": kind, "message": s.app.Secrets.Mask(message)}})
	}
	var body invocation
	data, err := io.ReadAll(r.Body)
	if over, ok := errors.AsType[*http.MaxBytesError](err); ok {
		fail(http.StatusRequestEntityTooLarge, "invalid_request", tooLarge("request body", int(over.Limit)))
		return
	}
	text, notText := texts.Decode(data)
	data = []byte(text)
	if err := cmp.Or(notText, protocol.CheckValues(data)); err != nil {
		fail(http.StatusBadRequest, "invalid_request", err.Error())
		return
	}
	if err == nil {
		err = json.Unmarshal(data, &body)
	}
	if body.Tool = strings.TrimSpace(body.Tool); err != nil || work.CheckName(body.Tool) != nil {
		fail(http.StatusBadRequest, "invalid_request", `the body must be JSON such as {"tool": "sessions_list", "args": {}}`)
		return
	}
	if body.DryRun {
		fail(http.StatusBadRequest, "invalid_request", "chela has no dry run of a call; leave dryRun out to make it")
		return
	}
	call := tool.Call{Name: body.Tool, Arguments: json.RawMessage(`{}`)}
	if body.Args != nil {
		call.Arguments = encode(body.Args)
	}
	channel := cmp.Or(r.Header.Get("X-Chela-Message-Channel"), r.Header.Get("X-Openclaw-Message-Channel"), "api")
	switch result, err := s.app.Turns.Invoke(r.Context(), body.SessionKey, strings.ToLower(channel), call, body.Action); {
	case errors.Is(err, store.ErrNotFound):
		fail(http.StatusNotFound, "not_found", err.Error())
	case errors.Is(err, errs.ErrInvalid):
		fail(http.StatusBadRequest, "invalid_request", err.Error())
	case errors.Is(err, runner.ErrDraining), errors.Is(err, runner.ErrDeferred):
		fail(http.StatusServiceUnavailable, "unavailable", "chela is shutting down or cannot write; check what was done, then try again")
	case err != nil:
		fail(http.StatusInternalServerError, "tool_error", err.Error())
	case result.IsError:
		fail(http.StatusBadRequest, "tool_error", llm.JoinText(result.Content))
	default:
		protocol.WriteJSON(w, http.StatusOK, object{"ok": true, "result": object{"content": result.Content, "details": result.Details}})
	}
}
