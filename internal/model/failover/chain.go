// Package failover is the only place that retries model requests. It wraps a single request, so a retry never runs
// a tool again. It tries the same model again, then its next key, then the next model.
package failover

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"chela/internal/base/clock"
	"chela/internal/core/llm"
	"chela/internal/core/work"
)

const (
	backoff = 500 * time.Millisecond
	// A wait longer than longWait is skipped if another key or model is ready, and is otherwise
	// announced to the user.
	longWait = 10 * time.Second
	maxWait  = time.Minute
)

// Window keeps a conversation acceptable to a model. Both methods return the messages to send.
type Window interface {
	// Fit compacts the history before a request if it is close to the model's limit.
	Fit(ctx context.Context, req llm.Request) ([]llm.Message, error)
	// Repair changes the history so that the provider will no longer reject it. It returns nil if there is no
	// point in retrying, and a *work.Error with CauseModel if it tried and failed.
	Repair(ctx context.Context, req llm.Request, rejection *llm.Error) ([]llm.Message, error)
}

// Chain is the models of one run, in the order that they are tried.
type Chain struct {
	Provider llm.Provider
	Request  llm.Request // the prompt, tools and thinking level; the rest is filled in for each try
	Routes   []llm.Route
	// Unusable says why some configured fallbacks are not among Routes.
	Unusable []error
	Health   Health
	Window   Window       // nil where the messages cannot be changed
	Notify   func(string) // tells the user
	// Prepare, if set, adapts the prompt and the tools to the model that is about to be tried.
	Prepare func(*llm.Request)

	// Skipped is set by Complete if a fallback answered because the first model is cooling down. It says so, for people.
	Skipped string

	announced string                     // the last fallback that the user was told of
	limits    map[string]*work.KeyLimits // by the scope of a model on a key
	// shrunkModels holds, by name, the models whose servers turned out to have a smaller window.
	shrunkModels map[string]llm.Model
}

// Complete returns the first answer that any key of any model gives.
func (c *Chain) Complete(ctx context.Context, messages []llm.Message, onDelta func(llm.Delta)) (llm.Message, error) {
	queue, err := c.candidates(ctx)
	if err != nil {
		return llm.Message{}, err
	}
	req := c.Request
	req.Messages = messages
	all := slices.Clone(queue)
	failed := &ExhaustedError{unusable: c.Unusable}
	for len(queue) > 0 {
		next, rest := queue[0], queue[1:]
		req.Model, req.Key = next.model, next.key
		if model, ok := c.shrunkModels[next.model.Ref()]; ok {
			req.Model = model
		}
		if c.Prepare != nil {
			c.Prepare(&req)
		}
		reply, err := c.try(ctx, next, &req, onDelta, slices.ContainsFunc(rest, candidate.ready))
		if err == nil {
			c.clearCooldowns(ctx, next)
			c.announce(next, failed)
			c.noteSkipped(next, all)
			return reply, nil
		}
		cause, ok := errors.AsType[*llm.Error](err)
		if !ok {
			return llm.Message{}, err
		}
		failed.add(next, err)
		if cause.Kind == llm.Refused {
			break
		}
		c.startCooldown(ctx, next, cause)
		queue = slices.DeleteFunc(rest, func(other candidate) bool { return next.rulesOut(other, cause) })
	}
	return llm.Message{}, &work.Error{Cause: work.CauseModel, Err: failed}
}

// try sends the request to one model with one key. It retries at most once for each kind of failure
// that can be fixed.
func (c *Chain) try(ctx context.Context, cand candidate, req *llm.Request, onDelta func(llm.Delta), fallbackReady bool) (_ llm.Message, err error) {
	if c.Window != nil {
		if req.Messages, err = c.Window.Fit(ctx, *req); err != nil {
			return llm.Message{}, err
		}
	}
	waited, handled := false, map[string]bool{}
	for {
		sent := applyLimits(*c.limitsOf(ctx, cand), *req)
		reply, err := c.Provider.Stream(ctx, sent, onDelta)
		cause, ok := errors.AsType[*llm.Error](err)
		if !ok {
			return reply, err
		}
		onDelta(llm.Delta{Reset: true})

		if updated := "limit " + string(cause.RejectedPart); !handled[updated] && c.learnLimits(ctx, cand, sent, cause) {
			handled[updated] = true
			continue
		}
		if c.shrinkWindow(req, cause) {
			continue
		}
		if cause.Kind == llm.Transient || cause.Kind == llm.RateLimit {
			if waited || cause.NoRetry || cause.RetryAfter > longWait && fallbackReady {
				return llm.Message{}, err
			}
			waited = true
			if err := c.wait(ctx, req.Model, cause); err != nil {
				return llm.Message{}, err
			}
			continue
		}

		rejection := string(cause.Kind) + string(cause.RejectedPart)
		if c.Window == nil || handled[rejection] {
			return llm.Message{}, err
		}
		handled[rejection] = true
		if err := c.repair(ctx, req, cause); err != nil {
			return llm.Message{}, err
		}
	}
}

// shrinkWindow fits the prompt and the tools to the smaller window that the provider reported, for the rest of the
// run. It reports whether that made the request smaller.
func (c *Chain) shrinkWindow(req *llm.Request, rejection *llm.Error) bool {
	if c.Prepare == nil || rejection.Kind != llm.Overflow || rejection.Window <= 0 || rejection.Window >= req.Model.ContextWindow {
		return false
	}
	model, before := req.Model, req.FixedTokens()
	req.Model.ContextWindow, req.Model.MaxTokens = rejection.Window, min(model.MaxTokens, rejection.Window/4)
	if c.Prepare(req); req.FixedTokens() >= before {
		req.Model = model
		return false
	}
	if c.shrunkModels == nil {
		c.shrunkModels = map[string]llm.Model{}
	}
	c.shrunkModels[model.Ref()] = req.Model
	return true
}

// repair changes req's messages to resolve a rejection. If that is not possible, it returns the rejection.
func (c *Chain) repair(ctx context.Context, req *llm.Request, rejection *llm.Error) error {
	messages, err := c.Window.Repair(ctx, *req, rejection)
	switch failed, ok := errors.AsType[*work.Error](err); {
	case ok && failed.Cause == work.CauseModel:
		return fmt.Errorf("%w; %s", rejection, err.Error())
	case err != nil:
		return err
	case messages == nil:
		return rejection
	}
	req.Messages = messages
	return nil
}

func (c *Chain) wait(ctx context.Context, model llm.Model, cause *llm.Error) error {
	delay := min(cause.RetryAfter, maxWait)
	if delay <= 0 {
		delay = backoff + rand.N(backoff) // jitter keeps sessions from all retrying at once
	}
	if delay > longWait {
		c.Notify(fmt.Sprintf("%s asked for a pause; trying again in %s.", model.Ref(), delay.Round(time.Second)))
	}
	if !clock.Sleep(ctx, delay) {
		return context.Cause(ctx)
	}
	return nil
}

// announce tells the user when a fallback model takes over. It stays silent while the earlier models are only
// being skipped for a cooldown.
func (c *Chain) announce(used candidate, failed *ExhaustedError) {
	if len(failed.failures) == 0 || c.announced == used.model.Ref() {
		return
	}
	if first := failed.failures[0]; first.model.Ref() != used.model.Ref() {
		c.announced = used.model.Ref()
		c.Notify(fmt.Sprintf("Using %s, because %s failed: %v", used.model.Ref(), first.model.Ref(), first.err))
	}
}
