package waits

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"chela/internal/base/errs"
	"chela/internal/base/notify"
	"chela/internal/core/approval"
	"chela/internal/core/event"
	"chela/internal/core/reply"
	"chela/internal/core/tool"
	"chela/internal/core/work"
	"chela/internal/engine/attempt"
	"chela/internal/store"
)

// unparked is a request for approval that a goroutine waits for. It exists only in memory, and its wait has no session key.
type unparked struct {
	wait    store.Wait
	decided chan approval.Decision
}

// Approvals lists a session's requests that wait for an answer, oldest first. An empty key stands for all sessions.
func (s *Service) Approvals(ctx context.Context, sessionKey string) ([]approval.Request, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	all, err := s.list(ctx)
	requests := []approval.Request{}
	for _, w := range all {
		if w.Kind == tool.ForApproval && !w.Expired() && (sessionKey == "" || w.Approval.SessionKey == sessionKey) {
			requests = append(requests, *w.Approval)
		}
	}
	slices.SortFunc(requests, func(x, y approval.Request) int { return x.CreatedAt.Compare(y.CreatedAt) })
	return requests, err
}

// Approve answers a request and lets its run go on. Only the owner may, and only the first answer
// counts: a later one gets store.ErrNotFound.
func (s *Service) Approve(ctx context.Context, id string, decision approval.Decision, by work.Sender) error {
	_, err := s.approve(ctx, id, decision, by)
	return err
}

func (s *Service) approve(ctx context.Context, id string, decision approval.Decision, by work.Sender) (runID string, err error) {
	if !by.Owner {
		return "", errs.Invalid("only the owner may answer an approval")
	}
	ctx = context.WithoutCancel(ctx) // the answer counts even if the client that gave it has left
	s.mu.Lock()
	defer s.mu.Unlock()
	all, err := s.list(ctx)
	if err != nil {
		return "", err
	}
	gone := errs.Tag(store.ErrNotFound, "no approval %q is waiting: it was answered, it expired, or a newer message took its place; "+
		"`chela approvals list` shows those that wait", id)
	i := slices.IndexFunc(all, func(w store.Wait) bool { return w.Kind == tool.ForApproval && strings.EqualFold(w.Approval.ID, id) })
	switch {
	case i < 0 || all[i].Expired():
		return "", gone
	case !all[i].Approval.Offers(decision):
		return "", errs.Invalid("this approval takes one of %v, and not %q", all[i].Approval.AllowedDecisions, decision)
	}
	if err = s.decide(ctx, all[i], decision, by, ""); errors.Is(err, store.ErrNotFound) {
		err = gone
	}
	return all[i].Approval.RunID, err
}

// ApproveAndFollow is Approve with a reply for a person. A terminal's process would exit while the
// resumed run is still working, so there it waits until that run ends or asks again.
func (s *Service) ApproveAndFollow(ctx context.Context, id string, decision approval.Decision, by work.Sender) (string, error) {
	runID, err := s.approve(ctx, id, decision, by)
	if err != nil {
		return "", err
	}
	said := "Approval " + id + ": " + string(decision) + "."
	for s.runner.Terminal {
		changed := s.runner.Changed.Next()
		switch outcome, err := s.store.Outcome(ctx, runID); {
		case err != nil:
			return said, err
		case outcome != nil:
			return strings.TrimSpace(said + "\n" + reply.Shown(outcome.Reply) + outcome.Error), nil
		}
		requests, err := s.Approvals(ctx, "")
		if i := slices.IndexFunc(requests, func(r approval.Request) bool { return r.RunID == runID }); i >= 0 {
			return said + "\n" + requests[i].Prompt(), err
		}
		if !notify.Await(ctx, changed) {
			return said, ctx.Err()
		}
	}
	return said, nil
}

// decide commits a decision, announces it, and then lets the run go on. If the decision is empty, why
// tells the model what happened. The caller holds s.mu.
func (s *Service) decide(ctx context.Context, w store.Wait, decision approval.Decision, by work.Sender, why string) error {
	r := *w.Approval
	if u, ok := s.unparked[r.ID]; ok {
		delete(s.unparked, r.ID)
		s.announce(r, decision, by)
		u.decided <- decision
		return nil
	}
	var allow []store.AllowlistRule
	if decision == approval.AllowAlways {
		for _, rule := range r.Always {
			allow = append(allow, store.AllowlistRule{Agent: r.AgentID, Rule: rule.Encode()})
		}
	}
	answer := tool.Answer{Decision: decision, Covers: w.Covers, Why: why, At: time.Now()}
	if err := s.store.Resolve(ctx, w, map[string]tool.Answer{w.CallID: answer}, allow); err != nil {
		return err
	}
	s.announce(r, decision, by)
	return s.runner.Resume(w.SessionKey)
}

// announce publishes the end of a request, and stops watching it. The caller holds s.mu.
func (s *Service) announce(r approval.Request, decision approval.Decision, by work.Sender) {
	delete(s.watched, watchKey{approvalID: r.ID})
	s.runner.Events.Publish(event.Event{Kind: event.Decided, RunID: r.RunID, SessionKey: r.SessionKey, Time: time.Now(),
		Resolution: &event.Resolution{Request: r, Decision: decision, By: by}})
}

// RequestApproval opens a request for a caller that acts on the answer itself. The channel gets the
// decision, which is empty if none came in time. Such a request ends with this process.
func (s *Service) RequestApproval(r approval.Request, timeout time.Duration) (approval.Request, <-chan approval.Decision, error) {
	const maxUnparked = 1000
	secrets := s.runner.Secrets
	r.Command, r.Summary, r.Cwd = secrets.Mask(r.Command), secrets.Mask(r.Summary), secrets.Mask(r.Cwd)
	r = r.Opened(timeout)
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.unparked) >= maxUnparked {
		return r, nil, errs.Invalid("%d approvals are waiting already; answer some first", maxUnparked)
	}
	u := unparked{store.Wait{Wait: *tool.WaitForApproval(r, nil)}, make(chan approval.Decision, 1)}
	s.unparked[r.ID] = u
	s.watch(u.wait)
	return r, u.decided, nil
}

// AskOwner waits for an approval without parking the run, which an external agent would not survive.
func (s *Service) AskOwner(ctx context.Context, job attempt.Job, r approval.Request) bool {
	if in := job.Run.Input; !in.CanAsk || in.Lane == work.Background {
		return false
	}
	r.AgentID, r.SessionKey, r.RunID = job.Agent.ID, job.Run.Session.Key, job.Run.ID
	r, decided, err := s.RequestApproval(r, approval.Timeout)
	if err != nil {
		return false
	}
	job.Emit(event.Event{Kind: event.Parked, Call: &tool.Call{ID: r.ID, Name: r.Kind, Arguments: json.RawMessage("{}")}, Wait: tool.WaitForApproval(r, nil)})
	select {
	case decision := <-decided:
		return decision.Allows()
	case <-ctx.Done():
		s.mu.Lock()
		defer s.mu.Unlock()
		if u, open := s.unparked[r.ID]; open {
			_ = s.decide(ctx, u.wait, "", work.Sender{}, "") // only a stored wait can fail
		}
		return false
	}
}
