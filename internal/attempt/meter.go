package attempt

import (
	"context"
	"errors"
	"fmt"
	"time"

	"chela/internal/config"
	"chela/internal/event"
	"chela/internal/llm"
	"chela/internal/store"
	"chela/internal/work"
)

// meter stands between a run and the provider. Every request passes through it, so it is where
// ceilings are checked, calls are recorded and usage is announced.
type meter struct {
	*attempt
	requests *recorder
	zone     *time.Location
	purpose  string
}

func (a *attempt) meterEvents(s setup, session *session) meter {
	return meter{attempt: a, requests: a.newRecorder(s, session), zone: a.Agent.Location()}
}

// Stream implements llm.Provider.
func (m meter) Stream(ctx context.Context, req llm.Request, onDelta func(llm.Delta)) (llm.Message, error) {
	began := time.Now().In(m.zone)
	if err := m.checkCeilings(store.Day(began)); err != nil {
		return llm.Message{}, err
	}
	onDelta, flush := masked(m.Secrets, onDelta)
	reply, err := m.Provider.Stream(ctx, req, onDelta)
	flush(err != nil)
	for i, block := range reply.Content { // calls and signed thinking must stay as they are
		reply.Content[i].Text = m.Secrets.Mask(block.Text)
	}
	call := work.ModelCall{
		Provider: req.Model.Provider, Model: req.Model.ID, Key: req.Key.ID, Purpose: m.purpose,
		At: began, Took: time.Since(began), Usage: reply.Usage,
	}
	m.requests.describe(&call, req, err == nil)
	if err != nil {
		call.Error = m.Secrets.Mask(err.Error())
		if cause, ok := errors.AsType[*llm.Error](err); ok {
			call.Kind = cause.Kind
		}
	}
	m.Run.Record(call)
	if err == nil {
		total := work.TotalUsage(m.Run.ModelCalls())
		m.Emit(event.Event{Kind: event.Usage, Usage: &total})
	}
	return reply, err
}

func (m meter) checkCeilings(day string) error {
	limits := m.Config.Spending
	used := work.TotalUsage(m.Run.ModelCalls())
	if err := reached("this run", "perRun", limits.PerRun, used.Total, used.Cost.Total); err != nil {
		return err
	}
	if err := m.checkDay(day, "today's work", "perDay", limits.PerDay, false); err != nil || m.Run.Input.Lane == work.Chat {
		return err
	}
	return m.checkDay(day, "today's unattended work", "unattendedPerDay", limits.Unattended, true)
}

func (m meter) checkDay(day, what, key string, ceiling config.Ceiling, onlyUnattended bool) error {
	if ceiling == (config.Ceiling{}) {
		return nil
	}
	spent, err := m.Store.Spent(day, onlyUnattended)
	if err != nil {
		return err
	}
	return reached(what, key, ceiling, spent.Tokens, spent.Cost)
}

func reached(what, key string, ceiling config.Ceiling, tokens int, usd float64) error {
	var err error
	switch {
	case ceiling.Tokens > 0 && tokens >= ceiling.Tokens:
		err = fmt.Errorf("stopped at a spending ceiling: %s has used %d tokens, and spending.%s.tokens allows %d", what, tokens, key, ceiling.Tokens)
	case ceiling.USD > 0 && usd >= ceiling.USD:
		err = fmt.Errorf("stopped at a spending ceiling: %s has cost $%.4g, and spending.%s.usd allows $%.4g", what, usd, key, ceiling.USD)
	default:
		return nil
	}
	return &work.Error{Cause: work.CauseLimit, Err: err}
}
