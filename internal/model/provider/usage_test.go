package provider

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"chela/internal/core/llm"
	"chela/internal/testkit/fakemodel"
)

// billed makes a request that must fail, at a dollar for each token, and returns its usage.
func (r *rig) billed(ctx context.Context, reply fakemodel.Reply, onDelta func(llm.Delta)) llm.Usage {
	r.Helper()
	r.req.Model.Price = llm.Price{Input: 1e6, Output: 1e6}
	r.req.System = strings.Repeat("word ", 800)
	r.Play(reply)
	m, err := r.client.Stream(ctx, r.req, onDelta)
	if err == nil || len(m.Content) > 0 {
		r.Fatalf("got %+v and error %v", m.Content, err)
	}
	r.equal("cost", m.Usage.Cost.Total, m.Usage.Input+m.Usage.Output)
	return m.Usage
}

func TestAReplyThatDoesNotEndIsStillCounted(t *testing.T) {
	long := strings.Repeat("word ", 2000)
	eachAPI(t, func(r *rig) {
		check := func(what string, u llm.Usage, leastOutput int) {
			r.Helper()
			if u.Input < 1000 || u.Output < leastOutput || !u.Estimated {
				r.Errorf("%s: usage %+v", what, u)
			}
		}
		check("cut", r.billed(r.Context(), fakemodel.Reply{Text: long, Cut: true}, nil), 900)
		check("error event", r.billed(r.Context(), fakemodel.Reply{Text: long, Error: "overloaded"}, nil), 900)

		ctx, stop := context.WithCancel(r.Context())
		check("stopped", r.billed(ctx, fakemodel.Reply{Text: long, Stall: true}, func(llm.Delta) { stop() }), 50)

		ctx, stop = context.WithCancel(r.Context())
		go func() {
			_ = r.AwaitRequests(ctx, 4)
			stop()
		}()
		check("stopped before any event", r.billed(ctx, fakemodel.Reply{Hang: true}, nil), 0)

		r.req.Model.IdleTimeout = 100 * time.Millisecond
		check("stalled", r.billed(r.Context(), fakemodel.Reply{Text: long, Stall: true}, nil), 50)
	})
}

func TestWhatTheServerReportedOfAFailedReplyWins(t *testing.T) {
	r := newRig(t, fakemodel.Anthropic)
	usage := &llm.Usage{Input: 100_000, Output: 7}
	r.equal("input", r.billed(r.Context(), fakemodel.Reply{Text: strings.Repeat("word ", 99), Cut: true, Usage: usage}, nil).Input, 100_000)
	u := r.billed(r.Context(), fakemodel.Reply{Text: strings.Repeat("word ", 99), Finish: fakemodel.Refusal, Usage: usage}, nil)
	r.equal("refused", []any{u.Input, u.Output, u.Estimated}, []any{100_000, 7, false})
}

func TestARejectedRequestCostsNothing(t *testing.T) {
	eachAPI(t, func(r *rig) {
		for _, reply := range []fakemodel.Reply{{Status: 400}, {Status: 429}, {Status: 503}, {Raw: "<html>Sign in</html>"}, events(`{"error":{"message":"overloaded"}}`)} {
			r.equal(show(reply.Status)+reply.Raw, r.billed(r.Context(), reply, nil), llm.Usage{})
		}
		ctx, stop := context.WithCancel(r.Context())
		stop()
		if m, err := r.client.Stream(ctx, r.req, nil); !errors.Is(err, context.Canceled) || m.Usage != (llm.Usage{}) {
			r.Errorf("a request that was never sent gave %+v and %v", m.Usage, err)
		}
	})
}
