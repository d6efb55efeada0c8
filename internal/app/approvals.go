package app

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"chela/internal/core/event"
	"chela/internal/core/work"
	"chela/internal/store"
	"chela/internal/tools/approval"
)

// unanswered is what the model is told when a request expires.
const unanswered = "nobody answered in time"

// desk is what this process remembers of the waits that it watches. The questions of runs are in the store.
type desk struct {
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

func newDesk() *desk {
	d := &desk{
		known: map[string]knownRequest{}, outside: map[string]chan approval.Decision{},
		followed: map[string]string{}, waits: map[string]store.Question{},
	}
	d.life, d.end = context.WithCancel(context.Background())
	return d
}

func (d *desk) close() {
	d.mu.Lock()
	d.end()
	d.mu.Unlock()
	d.watcher.Wait()
}

// pending is a request that waits. Unless it came from outside, it has a place in the store.
type pending struct {
	approval.Question
	stored store.Question
}

// waiting needs the desk's lock.
func (a *App) waiting(ctx context.Context) ([]pending, error) {
	questions, err := a.store.Questions(ctx)
	var all []pending
	for _, stored := range questions {
		if q, ok := approval.ParseQuestion(stored.Body); ok {
			all = append(all, pending{q, stored})
		}
	}
	for id := range a.desk.outside {
		all = append(all, pending{Question: approval.Question{Request: a.desk.known[id].Request}})
	}
	slices.SortFunc(all, func(x, y pending) int { return x.Request.CreatedAt.Compare(y.Request.CreatedAt) })
	return all, err
}

func (p pending) expired() bool { return !time.Now().Round(0).Before(p.Request.ExpiresAt) }

// Approvals lists the requests that wait for an answer, oldest first.
func (a *App) Approvals(ctx context.Context) ([]approval.Request, error) {
	a.desk.mu.Lock()
	defer a.desk.mu.Unlock()
	all, err := a.waiting(ctx)
	requests := []approval.Request{}
	for _, p := range slices.DeleteFunc(all, pending.expired) {
		requests = append(requests, p.Request)
	}
	return requests, err
}

// Approve answers a request and lets its run go on. Only the owner may, and only the first answer
// counts: a later one gets store.ErrNotFound.
func (a *App) Approve(ctx context.Context, id string, decision approval.Decision, by work.Sender) error {
	if !by.Owner {
		return invalid("only the owner may answer an approval")
	}
	a.desk.mu.Lock()
	defer a.desk.mu.Unlock()
	all, err := a.waiting(ctx)
	if err != nil {
		return err
	}
	gone := notFound("no approval %q is waiting: it was answered, it expired, or a newer message took its place; `chela approvals list` shows those that wait", id)
	i := slices.IndexFunc(all, func(p pending) bool { return strings.EqualFold(p.Request.ID, id) })
	switch {
	case i < 0 || all[i].expired():
		return gone
	case !all[i].Request.Offers(decision):
		return invalid("this approval takes one of %v, and not %q", all[i].Request.AllowedDecisions, decision)
	}
	if err = a.decide(ctx, all[i], decision, by, ""); errors.Is(err, store.ErrNotFound) {
		return gone
	}
	return err
}

// decide commits, announces and resumes. It needs the desk's lock.
func (a *App) decide(ctx context.Context, p pending, decision approval.Decision, by work.Sender, why string) error {
	if ear, ok := a.desk.outside[p.Request.ID]; ok {
		delete(a.desk.outside, p.Request.ID)
		a.announce(p.Request, decision, by)
		ear <- decision
		return nil
	}
	var allow []store.AllowlistRule
	if decision == approval.AllowAlways {
		for _, rule := range p.Request.Always {
			allow = append(allow, store.AllowlistRule{Agent: p.Request.AgentID, Rule: rule.Encode()})
		}
	}
	if err := a.store.Decide(ctx, p.stored, p.Answer(decision, why), allow); err != nil {
		return err
	}
	a.announce(p.Request, decision, by)
	return a.runner.Resume(p.stored.SessionKey)
}

func (a *App) announce(r approval.Request, decision approval.Decision, by work.Sender) {
	delete(a.desk.known, r.ID)
	text, _ := json.Marshal(approval.Resolution{Request: r, Decision: decision, By: by}) // strings and times always encode
	a.Events.Publish(event.Event{Kind: event.Decided, RunID: r.RunID, SessionKey: r.SessionKey, Time: time.Now(), Text: string(text)})
}

// RequestApproval opens a request for a client that acts on the answer itself. The channel gets the
// decision, which is empty if none came in time. Such a request ends with this process.
func (a *App) RequestApproval(r approval.Request, wait time.Duration) (approval.Request, <-chan approval.Decision, error) {
	const mostOutside = 1000
	r.Command, r.Summary, r.Cwd = a.Secrets.Mask(r.Command), a.Secrets.Mask(r.Summary), a.Secrets.Mask(r.Cwd)
	r = r.Opened(wait)
	a.desk.mu.Lock()
	defer a.desk.mu.Unlock()
	if len(a.desk.outside) >= mostOutside {
		return r, nil, invalid("%d approvals are waiting already; answer some first", mostOutside)
	}
	ear := make(chan approval.Decision, 1)
	a.desk.outside[r.ID] = ear
	a.watch(r)
	return r, ear, nil
}

// parked is told of each run that this process parks.
func (a *App) parked(e event.Event) {
	a.attend(store.Question{SessionKey: e.SessionKey, CallID: e.Call.ID, Body: json.RawMessage(e.Text)})
	if r, ok := approval.FromEvent(e); ok {
		a.desk.mu.Lock()
		defer a.desk.mu.Unlock()
		a.watch(r)
	}
}

// adoptApprovals takes over the requests that earlier processes left.
func (a *App) adoptApprovals(ctx context.Context) error {
	a.desk.mu.Lock()
	defer a.desk.mu.Unlock()
	all, err := a.waiting(ctx)
	for _, p := range all {
		a.watch(p.Request)
	}
	return err
}

// watch sees a request to its end. It needs the desk's lock.
func (a *App) watch(r approval.Request) {
	if _, ok := a.desk.known[r.ID]; !ok {
		a.desk.known[r.ID] = knownRequest{Request: r, told: map[string]bool{}}
	}
	a.startWatching()
}

// reviewApprovals ends the requests that have expired or were settled elsewhere. It needs the desk's lock.
func (a *App) reviewApprovals(ctx context.Context) {
	d := a.desk
	if len(d.known)+len(d.followed) == 0 {
		return
	}
	all, err := a.waiting(ctx)
	if err != nil {
		return
	}
	for id, r := range d.known {
		switch i := slices.IndexFunc(all, func(p pending) bool { return p.Request.ID == id }); {
		case i < 0:
			a.announce(r.Request, "", work.Sender{})
			d.followed[r.RunID] = r.SessionKey
		case all[i].expired():
			_ = a.decide(ctx, all[i], "", work.Sender{}, unanswered)
		case all[i].stored.SessionKey != "":
			a.serveQueueBehind(ctx, all[i])
		}
	}
	for id, key := range d.followed {
		outcome, err := a.store.Outcome(ctx, id)
		if a.runner.Resume(key) == nil && (outcome != nil || errors.Is(err, store.ErrNotFound)) {
			delete(d.followed, id)
		}
	}
}

// ApprovalsOf is Approvals for one session, or for all if the key is empty.
func (a *App) ApprovalsOf(ctx context.Context, sessionKey string) ([]approval.Request, error) {
	requests, err := a.Approvals(ctx)
	return slices.DeleteFunc(requests, func(r approval.Request) bool { return sessionKey != "" && r.SessionKey != sessionKey }), err
}
