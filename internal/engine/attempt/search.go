package attempt

import (
	"context"
	"errors"

	"chela/internal/core/llm"
	"chela/internal/model/search"
)

// modelSearch returns the function with which web_search has a model search, or nil if no model is to. Its requests pass
// through the meter like any other. They are not retried, because the run's model decides whether to search again.
func (a *attempt) modelSearch(ctx context.Context, m models) func(context.Context, string) (llm.Message, error) {
	route, ok, err := search.Route(ctx, a.Models, *a.Agent, m.routes[0])
	if !ok && err == nil {
		return nil
	}
	return func(ctx context.Context, query string) (reply llm.Message, failure error) {
		if err != nil {
			return reply, err
		}
		// Searches run side by side, so each has a recorder of its own.
		metered := meter{attempt: a, requests: &recorder{attempt: a, specs: map[string]string{}}, zone: a.Agent.Location(), purpose: search.Purpose}
		for _, key := range route.Keys {
			reply, failure = metered.Stream(ctx, search.Request(route.Model, key, a.Secrets.Mask(query)), func(llm.Delta) {})
			cause, ok := errors.AsType[*llm.Error](failure)
			if !ok || cause.Kind != llm.Auth && cause.Kind != llm.Billing && cause.Kind != llm.RateLimit {
				break
			}
		}
		return reply, failure
	}
}
