package waits

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"chela/internal/base/errs"
	"chela/internal/base/notify"
	"chela/internal/core/event"
	"chela/internal/core/reply"
	"chela/internal/core/tool"
	"chela/internal/core/work"
	"chela/internal/engine/attempt"
	"chela/internal/engine/runner"
	"chela/internal/store"
	"chela/internal/tools/approval"
)

// unanswered is what the model is told when a request expires.
const unanswered = "nobody answered in time"

// Service sees the waits of parked runs to their end.
type Service struct {
	runner *runner.Runner
	store  *store.Store

	mu       sync.Mutex
	known    map[string]knownRequest // by id, until their end has been announced
	outside  map[string]chan approval.Decision
	followed map[string]string         // the sessions of runs that were answered elsewhere, by run id
	waits    map[string]store.Question // the waits for programs, by session
	watching bool
	watcher  sync.WaitGroup
	life     context.Context
	end      context.CancelFunc
}

type knownRequest struct {
	approval.Request
	told map[string]bool // the inputs whose senders know that they wait behind it
}

// New returns the service for the runs of r, and has r report each run that it parks.
func New(db *store.Store, r *runner.Runner) *Service {
	s := &Service{
		runner: r, store: db,
		known: map[string]knownRequest{}, outside: map[string]chan approval.Decision{},
		followed: map[string]string{}, waits: map[string]store.Question{},
	}
	s.life, s.end = context.WithCancel(context.Background())
	r.OnPark = s.parked
	return s
}

// Recover takes over the waits that earlier processes left.
func (s *Service) Recover(ctx context.Context) error {
	return errors.Join(s.adoptApprovals(ctx), s.adoptWaits(ctx))
}

// Queued deals with an accepted input that has found its session busy, and perhaps parked.
func (s *Service) Queued(ctx context.Context, in work.Input) {
	ctx = context.WithoutCancel(ctx) // an accepted message must not be left behind a wait that it ends
	s.behindApproval(ctx, in)
	s.behindWait(ctx, in)
}

// Close stops watching. The waits stay in the store.
func (s *Service) Close() {
	s.mu.Lock()
	s.end()
	s.mu.Unlock()
	s.watcher.Wait()
}

// pending is a request that waits. Unless it came from outside, it has a place in the store.
type pending struct {
	approval.Question
	stored store.Question
}

// waiting needs s.mu.
func (s *Service) waiting(ctx context.Context) ([]pending, error) {
	questions, err := s.store.Questions(ctx)
	var all []pending
	for _, stored := range questions {
		if q, ok := approval.ParseQuestion(stored.Body); ok {
			all = append(all, pending{q, stored})
		}
	}
	for id := range s.outside {
		all = append(all, pending{Question: approval.Question{Request: s.known[id].Request}})
	}
	slices.SortFunc(all, func(x, y pending) int { return x.Request.CreatedAt.Compare(y.Request.CreatedAt) })
	return all, err
}

func (p pending) expired() bool { return !time.Now().Round(0).Before(p.Request.ExpiresAt) }

// Approvals lists the requests that wait for an answer, oldest first. An empty key stands for all sessions.
func (s *Service) Approvals(ctx context.Context, sessionKey string) ([]approval.Request, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	all, err := s.waiting(ctx)
	requests := []approval.Request{}
	for _, p := range slices.DeleteFunc(all, pending.expired) {
		if sessionKey == "" || p.Request.SessionKey == sessionKey {
			requests = append(requests, p.Request)
		}
	}
	return requests, err
}

// Approve answers a request and lets its run go on. Only the owner may, and only the first answer
// counts: a later one gets store.ErrNotFound.
func (s *Service) Approve(ctx context.Context, id string, decision approval.Decision, by work.Sender) error {
	if !by.Owner {
		return errs.Invalid("only the owner may answer an approval")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	all, err := s.waiting(ctx)
	if err != nil {
		return err
	}
	gone := errs.Tag(store.ErrNotFound, "no approval %q is waiting: it was answered, it expired, or a newer message took its place; `chela approvals list` shows those that wait", id)
	i := slices.IndexFunc(all, func(p pending) bool { return strings.EqualFold(p.Request.ID, id) })
	switch {
	case i < 0 || all[i].expired():
		return gone
	case !all[i].Request.Offers(decision):
		return errs.Invalid("this approval takes one of %v, and not %q", all[i].Request.AllowedDecisions, decision)
	}
	if err = s.decide(ctx, all[i], decision, by, ""); errors.Is(err, store.ErrNotFound) {
		return gone
	}
	return err
}

// decide commits, announces and resumes. It needs s.mu.
func (s *Service) decide(ctx context.Context, p pending, decision approval.Decision, by work.Sender, why string) error {
	if ear, ok := s.outside[p.Request.ID]; ok {
		delete(s.outside, p.Request.ID)
		s.announce(p.Request, decision, by)
		ear <- decision
		return nil
	}
	var allow []store.AllowlistRule
	if decision == approval.AllowAlways {
		for _, rule := range p.Request.Always {
			allow = append(allow, store.AllowlistRule{Agent: p.Request.AgentID, Rule: rule.Encode()})
		}
	}
	if err := s.store.Decide(ctx, p.stored, p.Answer(decision, why), allow); err != nil {
		return err
	}
	s.announce(p.Request, decision, by)
	return s.runner.Resume(p.stored.SessionKey)
}

func (s *Service) announce(r approval.Request, decision approval.Decision, by work.Sender) {
	delete(s.known, r.ID)
	text, _ := json.Marshal(approval.Resolution{Request: r, Decision: decision, By: by}) // strings and times always encode
	s.runner.Events.Publish(event.Event{Kind: event.Decided, RunID: r.RunID, SessionKey: r.SessionKey, Time: time.Now(), Text: string(text)})
}

// RequestApproval opens a request for a client that acts on the answer itself. The channel gets the
// decision, which is empty if none came in time. Such a request ends with this process.
func (s *Service) RequestApproval(r approval.Request, wait time.Duration) (approval.Request, <-chan approval.Decision, error) {
	const mostOutside = 1000
	r.Command, r.Summary, r.Cwd = s.runner.Secrets.Mask(r.Command), s.runner.Secrets.Mask(r.Summary), s.runner.Secrets.Mask(r.Cwd)
	r = r.Opened(wait)
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.outside) >= mostOutside {
		return r, nil, errs.Invalid("%d approvals are waiting already; answer some first", mostOutside)
	}
	ear := make(chan approval.Decision, 1)
	s.outside[r.ID] = ear
	s.watch(r)
	return r, ear, nil
}

// parked is told of each run that this process parks.
func (s *Service) parked(e event.Event) {
	s.attend(store.Question{SessionKey: e.SessionKey, CallID: e.Call.ID, Body: json.RawMessage(e.Text)})
	if r, ok := approval.FromEvent(e); ok {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.watch(r)
	}
}

// adoptApprovals takes over the requests that earlier processes left.
func (s *Service) adoptApprovals(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	all, err := s.waiting(ctx)
	for _, p := range all {
		s.watch(p.Request)
	}
	return err
}

// watch sees a request to its end. It needs s.mu.
func (s *Service) watch(r approval.Request) {
	if _, ok := s.known[r.ID]; !ok {
		s.known[r.ID] = knownRequest{Request: r, told: map[string]bool{}}
	}
	s.startWatching()
}

// reviewApprovals ends the requests that have expired or were settled elsewhere. It needs s.mu.
func (s *Service) reviewApprovals(ctx context.Context) {
	if len(s.known)+len(s.followed) == 0 {
		return
	}
	all, err := s.waiting(ctx)
	if err != nil {
		return
	}
	for id, r := range s.known {
		switch i := slices.IndexFunc(all, func(p pending) bool { return p.Request.ID == id }); {
		case i < 0:
			s.announce(r.Request, "", work.Sender{})
			s.followed[r.RunID] = r.SessionKey
		case all[i].expired():
			_ = s.decide(ctx, all[i], "", work.Sender{}, unanswered)
		case all[i].stored.SessionKey != "":
			s.serveQueueBehind(ctx, all[i])
		}
	}
	for id, key := range s.followed {
		outcome, err := s.store.Outcome(ctx, id)
		if s.runner.Resume(key) == nil && (outcome != nil || errors.Is(err, store.ErrNotFound)) {
			delete(s.followed, id)
		}
	}
}

// ApproveAndFollow is Approve with a reply for a person. A terminal's process would exit under the
// run that it has just resumed, so there it waits until that run ends or asks again.
func (s *Service) ApproveAndFollow(ctx context.Context, id string, decision approval.Decision, by work.Sender) (string, error) {
	requests, err := s.Approvals(ctx, "")
	if err == nil {
		err = s.Approve(ctx, id, decision, by)
	}
	if err != nil {
		return "", err
	}
	said := "Approval " + id + ": " + string(decision) + "."
	i := slices.IndexFunc(requests, func(r approval.Request) bool { return strings.EqualFold(r.ID, id) })
	if !s.runner.Terminal || i < 0 {
		return said, nil
	}
	for runID := requests[i].RunID; ; {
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
}

// AskOwner waits for an approval without parking the run, which an external agent would not survive.
func (s *Service) AskOwner(ctx context.Context, job attempt.Job, r approval.Request) bool {
	if in := job.Run.Input; !in.CanAsk || in.Lane == work.Background {
		return false
	}
	r.AgentID, r.SessionKey, r.RunID = job.Agent.ID, job.Run.Session.Key, job.Run.ID
	r, decided, err := s.RequestApproval(r, approval.Patience)
	if err != nil {
		return false
	}
	question, _ := json.Marshal(approval.Question{Request: r}) // strings and times always encode
	job.Emit(event.Event{Kind: event.Parked, Call: &tool.Call{ID: r.ID, Name: r.Kind, Arguments: json.RawMessage("{}")}, Text: string(question)})
	select {
	case decision := <-decided:
		return decision.Allows()
	case <-ctx.Done():
		s.mu.Lock()
		defer s.mu.Unlock()
		if _, open := s.outside[r.ID]; open {
			_ = s.decide(ctx, pending{Question: approval.Question{Request: r}}, "", work.Sender{}, "") // only a stored one can fail
		}
		return false
	}
}
