package failover

import (
	"context"
	"fmt"
	"slices"
	"time"

	"chela/internal/core/llm"
	"chela/internal/core/work"
)

// Health stores cooldowns and key limits, so that they last across runs and processes.
type Health interface {
	Cooldowns(ctx context.Context) (map[string]work.Cooldown, error)
	// SetCooldown saves a cooldown. The zero Cooldown removes it.
	SetCooldown(ctx context.Context, scope string, c work.Cooldown) error

	KeyLimits(ctx context.Context, scope string) (work.KeyLimits, error)
	SetKeyLimits(ctx context.Context, scope string, limits work.KeyLimits) error
}

// candidate is one model on one key.
type candidate struct {
	model llm.Model
	key   llm.Key
	// An authentication or billing failure cools the key down for every model; a rate limit or an
	// outage, only for this model.
	keyCooldown, modelCooldown work.Cooldown
	isOnly                     bool // there is nothing else to try, so cooldowns would change nothing
	hasOtherKeys               bool // its model has other keys
}

func (c candidate) keyScope() string   { return c.model.Provider + ", key " + c.key.ID }
func (c candidate) modelScope() string { return c.model.Ref() + ", key " + c.key.ID }

func (c candidate) ready() bool {
	return !time.Now().Before(c.keyCooldown.Until) && !time.Now().Before(c.modelCooldown.Until)
}

// rulesOut reports whether c's failure makes other not worth trying for this request.
func (c candidate) rulesOut(other candidate, cause *llm.Error) bool {
	switch {
	case cause.Kind == llm.Auth || cause.Kind == llm.Billing:
		return other.keyScope() == c.keyScope()
	case cause.Kind == llm.Overflow || cause.Kind == llm.Invalid && !keyLacksModel(cause):
		return other.model.Ref() == c.model.Ref()
	default:
		return false
	}
}

// keyLacksModel reports whether the failure means that this key cannot use this model, though other keys might.
func keyLacksModel(cause *llm.Error) bool {
	return cause.RejectedPart == llm.NoSuchModel || cause.RejectedPart == llm.NoQuota
}

// candidates lists every model on every key. Those that are cooling down come last, as a last resort.
func (c *Chain) candidates(ctx context.Context) ([]candidate, error) {
	var all []candidate
	for _, route := range c.Routes {
		for _, key := range route.Keys {
			all = append(all, candidate{model: route.Model, key: key, hasOtherKeys: len(route.Keys) > 1})
		}
	}
	if len(all) == 1 {
		all[0].isOnly = true
		return all, nil
	}
	cooldowns, err := c.Health.Cooldowns(ctx)
	if err != nil {
		return nil, err
	}
	var ready, cooling []candidate
	for _, cand := range all {
		cand.keyCooldown, cand.modelCooldown = cooldowns[cand.keyScope()], cooldowns[cand.modelScope()]
		if cand.ready() {
			ready = append(ready, cand)
		} else {
			cooling = append(cooling, cand)
		}
	}
	return slices.Concat(ready, cooling), nil
}

// startCooldown starts a cooldown that doubles with each consecutive failure. A failure to save it is ignored,
// since that only costs one wasted request later.
func (c *Chain) startCooldown(ctx context.Context, cand candidate, cause *llm.Error) {
	scope, before, first, longest := cand.modelScope(), cand.modelCooldown, 30*time.Second, 5*time.Minute
	switch {
	case cand.isOnly:
		return
	case cause.Kind == llm.Auth || cause.Kind == llm.Billing:
		scope, before, first, longest = cand.keyScope(), cand.keyCooldown, 5*time.Minute, time.Hour
	case keyLacksModel(cause):
		first, longest = 5*time.Minute, time.Hour
	case cause.Kind != llm.Transient && cause.Kind != llm.RateLimit:
		return // the problem is in this request, not in the key or the model
	}
	length := min(first<<min(before.Failures, 8), longest)
	if cause.RetryAfter > 0 {
		length = min(cause.RetryAfter, time.Hour)
	}
	_ = c.Health.SetCooldown(ctx, scope, work.Cooldown{Until: time.Now().Add(length), Failures: before.Failures + 1, Cause: string(cause.Kind)})
}

func (c *Chain) clearCooldowns(ctx context.Context, cand candidate) {
	if cand.keyCooldown.Failures > 0 {
		_ = c.Health.SetCooldown(ctx, cand.keyScope(), work.Cooldown{})
	}
	if cand.modelCooldown.Failures > 0 {
		_ = c.Health.SetCooldown(ctx, cand.modelScope(), work.Cooldown{})
	}
}

// noteSkipped sets Skipped, unless the user has been told of this fallback already. all is in the order of trying.
func (c *Chain) noteSkipped(used candidate, all []candidate) {
	wanted := c.Routes[0].Model.Ref()
	i := slices.IndexFunc(all, func(other candidate) bool { return other.model.Ref() == wanted })
	if i < 0 || used.model.Ref() == wanted || c.announced != "" {
		return
	}
	cooldown := all[i].modelCooldown
	if all[i].keyCooldown.Until.After(cooldown.Until) {
		cooldown = all[i].keyCooldown
	}
	c.Skipped = fmt.Sprintf("Using %s, because %s failed a short while ago (%s) and is being given a rest.",
		used.model.Ref(), wanted, describeCause(llm.ErrorKind(cooldown.Cause)))
}

func describeCause(kind llm.ErrorKind) string {
	switch kind {
	case llm.Transient:
		return "an outage"
	case llm.RateLimit:
		return "a rate limit"
	case llm.Auth:
		return "its key was refused"
	case llm.Billing:
		return "the account could not pay"
	default:
		return "its key may not use it"
	}
}
