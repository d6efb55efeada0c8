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
	// Learning limits again costs one rejected request, which is free.
	keepLimits = time.Hour
	// leastOutput is the smallest output limit that is worth asking with.
	leastOutput = 256
	// outputMargin leaves room for the error in the estimate of a prompt that has grown.
	outputMargin = 128
)

// limitsOf reads a candidate's limits once in a run. If they cannot be read, they are learnt again.
func (c *Chain) limitsOf(ctx context.Context, one candidate) *work.KeyLimits {
	scope := one.modelScope()
	if c.limits[scope] == nil {
		limits, _ := c.Health.KeyLimits(ctx, scope)
		if c.limits == nil {
			c.limits = map[string]*work.KeyLimits{}
		}
		c.limits[scope] = &limits
	}
	return c.limits[scope]
}

func estimate(req llm.Request) int { return req.FixedTokens() + llm.EstimateTokens(req.Messages...) }

// within returns req without what the key is known to be refused.
func within(limits work.KeyLimits, req llm.Request) llm.Request {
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
		room := max(limits.Tokens-estimate(req), leastOutput)
		req.MaxTokens = min(cmp.Or(req.MaxTokens, room), room)
	}
	return req
}

// learn narrows a candidate's limits to meet the objection to sent. It reports whether the next
// request would differ.
func (c *Chain) learn(ctx context.Context, one candidate, sent llm.Request, objection *llm.Error) bool {
	limits := c.limitsOf(ctx, one)
	learnt := *limits
	switch objection.RejectedPart {
	case llm.ReasoningSummary:
		learnt.NoSummary = true
	case llm.EagerInput:
		learnt.NoEagerInput = true
	case llm.PlanTooSmall:
		// The provider counts the output limit as if it were all used.
		prompt := objection.Requested - wire.MaxTokens(sent, objection.Requested-estimate(sent))
		switch room := objection.Allowance - prompt - outputMargin; {
		case prompt < 0 || room < leastOutput:
		case prompt == 0: // the allowance is for output alone
			learnt.Output = room
		default:
			learnt.Tokens = estimate(sent) + room
		}
	default:
	}
	if learnt == *limits {
		return false
	}
	learnt.Until = time.Now().Add(keepLimits)
	*limits = learnt
	_ = c.Health.SetKeyLimits(ctx, one.modelScope(), learnt) // unsaved, they still hold for this run
	return true
}
