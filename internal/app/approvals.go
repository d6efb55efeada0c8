package app

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"chela/internal/approval"
	"chela/internal/event"
	"chela/internal/store"
	"chela/internal/work"
)

// approvalPoll is how often the store is looked at while an approval waits. Another process may
// answer it, and a timer would not count the time that the machine sleeps.
const approvalPoll = 500 * time.Millisecond

// desk is what this process remembers of approvals. The requests of runs are in the store.
type desk struct {
	mu       sync.Mutex
	known    map[string]approval.Request // by id, until their end has been announced
	outside  map[string]chan approval.Decision
	followed map[string]string // the sessions of runs that were answered elsewhere, by run id
	watching bool
	closed   bool
	watcher  sync.WaitGroup
	stop     chan struct{}
}

func newDesk() *desk {
	return &desk{known: map[string]approval.Request{}, outside: map[string]chan approval.Decision{}, followed: map[string]string{}, stop: make(chan struct{})}
}

func (d *desk) close() {
	d.mu.Lock()
	if !d.closed {
		d.closed = true
		close(d.stop)
	}
	d.mu.Unlock()
	d.watcher.Wait()
}

// pending is a request that waits. Unless it came from outside, it has a place in the store.
type pending struct {
	approval.Question
	stored store.Question
}

// waiting needs the desk's lock.
func (a *App) waiting() ([]pending, error) {
	questions, err := a.store.Questions()
	var all []pending
	for _, stored := range questions {
		if q, ok := approval.ParseQuestion(stored.Body); ok {
			all = append(all, pending{q, stored})
		}
	}
	for id := range a.desk.outside {
		all = append(all, pending{Question: approval.Question{Request: a.desk.known[id]}})
	}
	slices.SortFunc(all, func(x, y pending) int { return x.Request.CreatedAt.Compare(y.Request.CreatedAt) })
	return all, err
}

func (p pending) expired() bool { return !time.Now().Round(0).Before(p.Request.ExpiresAt) }

// Approvals lists the requests that wait for an answer, oldest first.
func (a *App) Approvals(context.Context) ([]approval.Request, error) {
	a.desk.mu.Lock()
	defer a.desk.mu.Unlock()
	all, err := a.waiting()
	requests := []approval.Request{}
	for _, p := range slices.DeleteFunc(all, pending.expired) {
		requests = append(requests, p.Request)
	}
	return requests, err
}

// Approve answers a request and lets its run go on. Only the owner may, and only the first answer
// counts: a later one gets store.ErrNotFound.
func (a *App) Approve(_ context.Context, id string, decision approval.Decision, by work.Sender) error {
	if !by.Owner {
		return invalid("only the owner may answer an approval")
	}
	a.desk.mu.Lock()
	defer a.desk.mu.Unlock()
	all, err := a.waiting()
	if err != nil {
		return err
	}
	gone := notFound("no approval %q is waiting: it was answered, or it expired; `chela approvals list` shows those that wait", id)
	i := slices.IndexFunc(all, func(p pending) bool { return strings.EqualFold(p.Request.ID, id) })
	switch {
	case i < 0 || all[i].expired():
		return gone
	case !all[i].Request.Offers(decision):
		return invalid("this approval takes one of %v, and not %q", all[i].Request.AllowedDecisions, decision)
	}
	if err = a.decide(all[i], decision, by, ""); errors.Is(err, store.ErrNotFound) {
		return gone
	}
	return err
}

// decide commits, announces and resumes. It needs the desk's lock.
func (a *App) decide(p pending, decision approval.Decision, by work.Sender, why string) error {
	if ear, ok := a.desk.outside[p.Request.ID]; ok {
		delete(a.desk.outside, p.Request.ID)
		a.announce(p.Request, decision, by)
		ear <- decision
		return nil
	}
	var allow []store.Allowance
	if decision == approval.AllowAlways {
		for _, rule := range p.Request.Always {
			allow = append(allow, store.Allowance{Agent: p.Request.AgentID, Rule: rule.Encode()})
		}
	}
	if err := a.store.Decide(p.stored, p.Answer(decision, why), allow); err != nil {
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
	r.Command, r.Summary = a.Secrets.Mask(r.Command), a.Secrets.Mask(r.Summary)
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
func (a *App) adoptApprovals() error {
	a.desk.mu.Lock()
	defer a.desk.mu.Unlock()
	all, err := a.waiting()
	for _, p := range all {
		a.watch(p.Request)
	}
	return err
}

// watch sees a request to its end. It needs the desk's lock.
func (a *App) watch(r approval.Request) {
	d := a.desk
	if d.known[r.ID] = r; d.watching || d.closed {
		return
	}
	d.watching = true
	d.watcher.Go(func() {
		for more := true; more; more = a.review() {
			select {
			case <-d.stop:
				return
			case <-time.After(approvalPoll):
			}
		}
	})
}

// review ends the requests that have expired or were settled elsewhere, and reports whether any is
// left. What the store fails to do is tried again the next time.
func (a *App) review() bool {
	d := a.desk
	d.mu.Lock()
	defer d.mu.Unlock()
	all, err := a.waiting()
	if err != nil {
		return true
	}
	for id, r := range d.known {
		switch i := slices.IndexFunc(all, func(p pending) bool { return p.Request.ID == id }); {
		case i < 0:
			a.announce(r, "", work.Sender{})
			d.followed[r.RunID] = r.SessionKey
		case all[i].expired():
			_ = a.decide(all[i], "", work.Sender{}, "nobody answered in time")
		}
	}
	for id, key := range d.followed {
		outcome, err := a.store.Outcome(id)
		if a.runner.Resume(key) == nil && (outcome != nil || errors.Is(err, store.ErrNotFound)) {
			delete(d.followed, id)
		}
	}
	d.watching = len(d.known)+len(d.followed) > 0
	return d.watching
}

// behindApproval deals with a message that finds its session waiting for an approval. A terminal
// does not show a question that was put before it came, so the owner's message there is the answer: no.
func (a *App) behindApproval(in work.Input) {
	a.desk.mu.Lock()
	defer a.desk.mu.Unlock()
	all, _ := a.waiting() // the message is stored either way
	for _, p := range all {
		switch {
		case p.stored.SessionKey != in.SessionKey:
		case p.expired():
			_ = a.decide(p, "", work.Sender{}, "nobody answered in time")
		case in.From.Owner && in.From.Channel == "cli" && in.Lane == work.Chat:
			_ = a.decide(p, "", in.From, "the user sent a new message in place of an answer")
		default:
			if a.watch(p.Request); in.From.Owner && in.Lane == work.Chat {
				a.Events.Publish(event.Event{Kind: event.Notice, RunID: in.ID, SessionKey: in.SessionKey, Time: time.Now(),
					Text: "Your message waits until this is answered.\n" + p.Request.Prompt()})
			}
		}
	}
}

// ApprovalsOf is Approvals for one session, or for all if the key is empty.
func (a *App) ApprovalsOf(ctx context.Context, sessionKey string) ([]approval.Request, error) {
	requests, err := a.Approvals(ctx)
	return slices.DeleteFunc(requests, func(r approval.Request) bool { return sessionKey != "" && r.SessionKey != sessionKey }), err
}
