package sessions_test

import (
	"context"
	"encoding/json"
	"slices"
	"testing"

	"chela/internal/core/llm"
	"chela/internal/core/tool"
	"chela/internal/store"
	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
	"chela/internal/tools/sessions"
	"chela/internal/tools/toolpool"
)

// cancelsAfterSend is a store in which the call's message has been sent, and which ends the run's context on saying so.
type cancelsAfterSend struct {
	*store.Store
	cancel context.CancelFunc
}

func (cancelsAfterSend) StableCallID(context.Context, string, string) (string, error) {
	return "call", nil
}

func (s cancelsAfterSend) SessionOf(ctx context.Context, inputID string) (string, error) {
	defer s.cancel()
	in := to("agent:main:other", "hello")
	in.ID = inputID
	_, err := s.Accept(ctx, in, store.QueueLimits{MaxWaiting: 1})
	return in.SessionKey, err
}

func TestASentMessageIsNotReportedAsFailedAtShutdown(t *testing.T) {
	r := start(t, apptest.Setup{})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	host := sessions.Host{Store: cancelsAfterSend{r.DB, cancel}}
	tools := host.Source(ctx, toolpool.Scope{Allowed: func() []string { return nil }}).Tools
	send := tools[slices.IndexFunc(tools, func(t tool.Tool) bool { return t.Name == "sessions_send" })]
	result, err := send.Run(ctx, tool.Call{Arguments: json.RawMessage(`{"sessionKey":"other","message":"hello","timeoutSeconds":0}`)})
	r.Must(err)
	check.Matches(r, llm.JoinText(result.Content), "accepted")
}
