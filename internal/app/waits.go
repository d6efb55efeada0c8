package app

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"chela/internal/event"
	"chela/internal/llm"
	"chela/internal/runner"
	"chela/internal/store"
	"chela/internal/tool"
	"chela/internal/tools/client"
	"chela/internal/work"
)

// waitPoll is how often the store is looked at for a parked Wait. Another process may end it, and a
// timer would not count the time that the machine sleeps.
const waitPoll = 200 * time.Millisecond

// attend sees a parked run's Wait to its end. The desk owns the goroutine, as it does for approvals.
func (a *App) attend(q store.Question) {
	wait, ok := work.ParseWait(q.Body)
	if !ok {
		return
	}
	d := a.desk
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return
	}
	d.watcher.Go(func() {
		for a.keepsWaiting(q, wait) {
			select {
			case <-d.stop:
				return
			case <-time.After(waitPoll):
			}
		}
	})
}

// keepsWaiting ends a wait whose time or outcome has come, and reports whether to look again.
func (a *App) keepsWaiting(q store.Question, wait work.Wait) bool {
	outcome, err := a.store.Outcome(wait.For)
	switch {
	case outcome == nil && !errors.Is(err, store.ErrNotFound) && time.Now().Round(0).Before(wait.Until):
		return true
	case wait.Client != nil:
		err = a.giveUp(q, work.Outcome{Status: work.Failed, Cause: work.CauseTimeout,
			Error: fmt.Sprintf("the client did not send the results of its tools within %v", client.Patience)})
	default:
		if err = a.store.Decide(q, json.RawMessage(`{}`), nil); err == nil {
			err = a.runner.Resume(q.SessionKey)
		}
	}
	return ignoreNotFound(err) != nil
}

func (a *App) giveUp(q store.Question, outcome work.Outcome) error {
	_, err := a.runner.Change(q.SessionKey, func(string) (store.Changed, error) { return a.store.GiveUp(q, outcome) })
	return err
}

// adoptWaits takes over the waits that earlier processes left.
func (a *App) adoptWaits() error {
	questions, err := a.store.Questions()
	for _, q := range questions {
		a.attend(q)
	}
	return err
}

// behindWait deals with a message that finds its session parked. The owner's takes the place of
// the results that a client owes.
func (a *App) behindWait(in work.Input) {
	parked, err := a.store.Parked(in.SessionKey)
	switch wait, ok := work.ParseWait(parked.Body); {
	case err != nil || !ok:
	case wait.Client != nil && in.From.Owner && in.Lane == work.Chat:
		_ = a.giveUp(parked.Question, work.Outcome{Status: work.Aborted, Cause: work.CauseStopped, Error: work.Interrupted}) // else it expires
	case a.terminal: // the process that parked it may be gone
		a.attend(parked.Question)
	}
}

// Handoff is the calls that a parked run needs its client to make.
type Handoff struct {
	Text  string      // what the model said beside them
	Calls []tool.Call // under the client's names, with ids that find the run again
}

// WaitOrHandoff is Wait for a client with tools of its own: it also returns when the run needs them.
func (a *App) WaitOrHandoff(ctx context.Context, key, inputID string) (work.Outcome, Handoff, error) {
	events := a.Events.Subscribe(key)
	defer events.Close()
	ear, stop := a.runner.Listen(inputID)
	defer stop()
	for look := true; ; {
		if look {
			if handoff, err := a.handoff(key, inputID); err != nil || handoff.Calls != nil {
				return work.Outcome{}, handoff, err
			}
		}
		select {
		case heard := <-ear:
			return heard.Outcome, Handoff{}, heard.Err
		case <-ctx.Done():
			return work.Outcome{}, Handoff{}, ctx.Err()
		case <-events.Ready():
			batch, err := events.Take()
			look = err != nil || slices.ContainsFunc(batch, func(e event.Event) bool { return e.Kind == event.Parked })
		}
	}
}

func (a *App) handoff(key, runID string) (h Handoff, err error) {
	parked, err := a.store.Parked(key)
	if err != nil || parked.RunID != runID {
		return h, ignoreNotFound(err)
	}
	wait, _ := work.ParseWait(parked.Body)
	h.Text = strings.TrimSpace(parked.Step.Text())
	for _, call := range parked.Step.Calls() {
		name, ok := wait.Client[call.Name]
		if !ok && call.ID == parked.CallID && wait.Client != nil { // the pool has put the model's spelling right
			name, ok = wait.Tool, true
		}
		if ticket := parked.Tickets[call.ID]; ok && ticket != "" && call.Malformed == "" {
			h.Calls = append(h.Calls, tool.Call{ID: ticket, Name: name, Arguments: call.Arguments})
		}
	}
	return h, nil
}

func ignoreNotFound(err error) error {
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	return err
}

// ClientCall returns the call that a Handoff gave an id, or store.ErrNotFound.
func (a *App) ClientCall(id string) (store.Ticketed, error) { return a.store.FindTicket(id) }

// AwaitsClient returns the key of a run's session if the run waits for its client's results, or else "".
func (a *App) AwaitsClient(runID string) (string, error) {
	key, err := a.store.SessionOf(runID)
	if err != nil {
		return "", err
	}
	if handoff, err := a.handoff(key, runID); handoff.Calls == nil {
		return "", err
	}
	return key, nil
}

// Return gives a parked run its client's results, by the ids in the Handoff, and lets it go on. It
// returns store.ErrNotFound if the run waits for none of them.
func (a *App) Return(key string, results map[string][]llm.Block) error {
	if a.Draining() {
		return runner.ErrDraining
	}
	parked, err := a.store.Parked(key)
	if err != nil {
		return err
	}
	wait, _ := work.ParseWait(parked.Body)
	handoff, err := a.handoff(key, parked.RunID)
	answers := map[string]json.RawMessage{}
	for id, ticket := range parked.Tickets {
		if content, ok := results[ticket]; ok && slices.ContainsFunc(handoff.Calls, func(c tool.Call) bool { return c.ID == ticket }) {
			answers[id], _ = json.Marshal(append([]llm.Block{}, a.clean(content)...)) // text always encodes
		}
	}
	if err != nil || wait.Client == nil || len(answers) == 0 {
		return cmp.Or(err, store.ErrNotFound)
	}
	if err := a.store.AnswerCalls(parked.Question, answers); err != nil {
		return err
	}
	return a.runner.Resume(key)
}
