package openaiapi

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/google/uuid"

	"chela/internal/api"
	"chela/internal/api/protocol"
	"chela/internal/app"
	"chela/internal/core/llm"
	"chela/internal/core/reply"
	"chela/internal/core/tool"
	"chela/internal/core/work"
)

// turnRequest is a parsed request to either endpoint.
type turnRequest struct {
	commonFields
	conversation
	effort        string
	idPrefix      string // The prefix of the run's id, which is also the response's id.
	sessionPrefix string // The prefix of a new session's key.
	session       string // the key of the session that it continues, if any
}

// turn is an input, with what is needed to write its response.
type turn struct {
	work.Input
	model      string
	created    int64
	stream     bool
	idempotent bool // The request has an Idempotency-Key, so the client can repeat it.

	// A request with tool results continues the run of an earlier request. idSuffix gives its response a different id.
	results  map[string][]llm.Block
	idSuffix string
	// calls are the tool calls that the client is asked to make. With oneCallOnly, only the first call is included.
	calls       []tool.Call
	narration   string
	oneCallOnly bool
}

// responseFormat writes one endpoint's response, either as a whole body or as a stream.
type responseFormat interface {
	body(o work.Outcome) object

	begin(out *eventStream)
	text(out *eventStream, piece string)
	end(out *eventStream, o work.Outcome)
	fail(out *eventStream, f *apiError)
}

// header reads an X-Chela header, or else the X-Openclaw header of the same name.
func header(r *http.Request, name string) string {
	return cmp.Or(r.Header.Get("X-Chela-"+name), r.Header.Get("X-Openclaw-"+name))
}

func (s *server) newTurn(r *http.Request, a turnRequest) (*turn, error) {
	agent, err := s.agentOf(a.Model)
	if err != nil {
		return nil, err
	}
	// A repeated request must reach the same run and session, so both ids are derived from the idempotency key.
	id, key := uuid.New(), r.Header.Get("Idempotency-Key")
	if key != "" {
		id = uuid.NewSHA1(uuid.NameSpaceURL, []byte(key))
	}
	session := a.sessionPrefix + ":" + id.String()
	if user := strings.TrimSpace(a.User); user != "" {
		session = a.sessionPrefix + "-user:" + user
	}
	address, err := s.app.Sessions.Resolve(r.Context(), api.Address{
		Agent: cmp.Or(header(r, "Agent-Id"), agent), SessionKey: cmp.Or(header(r, "Session-Key"), a.session, session),
	})
	if err != nil {
		return nil, err
	}
	channel := strings.ToLower(cmp.Or(header(r, "Message-Channel"), "api"))
	if err := work.CheckName(channel); err != nil {
		return nil, badRequest("", "the message channel cannot be used: %v", err)
	}
	if a.effort == "none" {
		a.effort = "off"
	}
	tools, instruction, err := a.clientTools()
	if err != nil {
		return nil, err
	}
	a.system = append(a.system, instruction)
	t := &turn{model: cmp.Or(a.Model, "chela"), stream: a.Stream, idempotent: key != "", oneCallOnly: a.Parallel != nil && !*a.Parallel, Input: work.Input{
		ID: a.idPrefix + id.String(), SessionKey: address.SessionKey, Message: a.message, History: a.history,
		From: work.LocalOwner(channel), Mode: work.Followup, NoLateReplies: true,
		Options: work.Options{
			Model: header(r, "Model"), Thinking: llm.ThinkingLevel(a.effort), System: strings.TrimSpace(strings.Join(a.system, "\n\n")),
			ClientTools: tools,
		},
	}}
	return t, s.resume(r.Context(), t, a.conversation)
}

// answer runs a turn and sends its reply, as a stream if the client asked for one.
func (s *server) answer(w http.ResponseWriter, r *http.Request, t *turn, d responseFormat) error {
	if t.stream {
		return s.stream(w, r, t, d)
	}
	if _, err := s.send(w, r, t); err != nil {
		return err
	}
	outcome, f := s.await(r.Context(), t)
	if f != nil {
		return f
	}
	protocol.WriteJSON(w, http.StatusOK, d.body(outcome))
	return nil
}

func (s *server) send(w http.ResponseWriter, r *http.Request, t *turn) (receipt app.Receipt, err error) {
	if t.results != nil {
		receipt, err = s.returnResults(r.Context(), t)
	} else {
		receipt, err = s.app.Turns.Send(r.Context(), t.Input)
	}
	if err == nil {
		t.created = receipt.At.Unix()
		w.Header().Set("X-Request-Id", t.ID)
		w.Header().Set("X-Chela-Session-Key", t.SessionKey)
	}
	return receipt, err
}

// await returns the outcome of an accepted turn. If the run stops to wait for the client's tools, it stores their
// calls in t instead. If ctx ends first, the client has disconnected.
func (s *server) await(ctx context.Context, t *turn) (work.Outcome, *apiError) {
	outcome, handoff, err := s.app.Waits.WaitOrHandoff(ctx, t.SessionKey, t.ID)
	outcome.Reply = reply.Shown(outcome.Reply)
	switch {
	case handoff.Calls != nil:
		if t.calls, t.narration = handoff.Calls, reply.Shown(handoff.Text); t.oneCallOnly {
			t.calls = t.calls[:1]
		}
	case err != nil:
		if ctx.Err() != nil {
			s.abandon(ctx, t)
		}
		f := toAPIError(err)
		f.noRetry = !t.idempotent // The turn may still run, so only an idempotent request is safe to repeat.
		return outcome, f
	case outcome.Status != work.OK:
		f := runError(outcome)
		f.noRetry = t.idempotent || !outcome.Retryable()
		return outcome, f
	}
	return outcome, nil
}

// abandon stops a turn whose client has disconnected, since that is how a front end's stop button works. The turn
// continues if the client has an idempotency key and may come back for the reply, or if the gateway is shutting down.
func (s *server) abandon(ctx context.Context, t *turn) {
	if t.idempotent || s.app.Turns.Draining() {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
	defer cancel()
	_, _ = s.app.Turns.Stop(ctx, api.StopRequest{SessionKey: t.SessionKey, InputID: t.ID}) // nobody is left to tell
}

// withNotices adds what the user should know beside the reply, in a field of chela's own.
func withNotices(body object, o work.Outcome) object {
	if len(o.Notices) > 0 {
		body["notices"] = o.Notices
	}
	return body
}
