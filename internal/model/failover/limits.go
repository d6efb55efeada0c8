package failover

import (
	"cmp"
	"context"
	"time"

	"chela/internal/core/llm"
	"chela/internal/core/work"
	"chela/internal/model/wire"
)

const (
	// Limits expire, since learning them again costs only one rejected request, which is free.
	limitsTTL = time.Hour
	// minOutput is the smallest output limit for which a request is worth sending.
	minOutput = 256
	// outputMargin leaves room for the error in the estimate of a prompt that has grown.
	outputMargin = 128
)

// limitsOf reads a candidate's limits once in a run. If they cannot be read, they are learnt again.
func (c *Chain) limitsOf(ctx context.Context, cand candidate) *work.KeyLimits {
	scope := cand.modelScope()
	if c.limits[scope] == nil {
		limits, _ := c.Health.KeyLimits(ctx, scope)
		if c.limits == nil {
			c.limits = map[string]*work.KeyLimits{}
		}
		c.limits[scope] = &limits
	}
	return c.limits[scope]
}

// applyLimits returns req adjusted to the limits that are known for its key.
func applyLimits(limits work.KeyLimits, req llm.Request) llm.Request {
	if limits.NoSummary {
		req.Model.Compat.SupportsReasoningSummary = new(false)
	}
	if limits.NoEagerInput {
		req.Model.Compat.SupportsEagerToolInputStreaming = new(false)
	}
	if limits.Output > 0 {
		req.MaxTokens = min(cmp.Or(req.MaxTokens, limits.Output), limits.Output)
	}
	if limits.Tokens > 0 {
		room := max(limits.Tokens-req.EstimateTokens(), minOutput)
		req.MaxTokens = min(cmp.Or(req.MaxTokens, room), room)
	}
	return req
}

// learnLimits tightens a candidate's limits after the request sent was rejected. It reports whether the next
// request would differ.
func (c *Chain) learnLimits(ctx context.Context, cand candidate, sent llm.Request, rejection *llm.Error) bool {
	limits := c.limitsOf(ctx, cand)
	updated := *limits
	switch rejection.RejectedPart {
	case llm.ReasoningSummary:
		updated.NoSummary = true
	case llm.EagerInput:
		updated.NoEagerInput = true
	case llm.PlanTooSmall:
		// The provider counts the output limit as if it were all used.
		prompt := rejection.Requested - wire.MaxTokens(sent, rejection.Requested-sent.EstimateTokens())
		switch room := rejection.Allowance - prompt - outputMargin; {
		case prompt < 0 || room < minOutput:
		case prompt == 0: // the allowance is for output alone
			updated.Output = room
		default:
			updated.Tokens = sent.EstimateTokens() + room
		}
	}
	if updated == *limits {
		return false
	}
	updated.Until = time.Now().Add(limitsTTL)
	*limits = updated
	_ = c.Health.SetKeyLimits(ctx, cand.modelScope(), updated) // if saving fails, the limits still apply to this run
	return true
}
