package failover

import (
	"context"
	"errors"
	"maps"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"chela/internal/core/llm"
	"chela/internal/core/work"
)

// fakes is the provider, the health record and the window of a chain.
type fakes struct {
	// faults holds the error of a model ("a"), a key ("1") or both ("a1"). The rest answer.
	faults    map[string]*llm.Error
	cooldowns map[string]work.Cooldown
	limits    map[string]work.KeyLimits // If it is nil, no limits are remembered.
	tried     []string
	notices   []string
	resets    int
}

func (w *fakes) Stream(_ context.Context, req llm.Request, _ func(llm.Delta)) (llm.Message, error) {
	w.tried = append(w.tried, req.Model.ID+req.Key.ID)
	for _, name := range []string{req.Model.ID + req.Key.ID, req.Model.ID, req.Key.ID} {
		if err := w.faults[name]; err != nil {
			return llm.Message{}, err
		}
	}
	return llm.Message{Model: req.Model.ID}, nil
}

func (w *fakes) Cooldowns(context.Context) (map[string]work.Cooldown, error) {
	return maps.Clone(w.cooldowns), nil
}

func (w *fakes) SetCooldown(_ context.Context, scope string, c work.Cooldown) error {
	if w.cooldowns == nil {
		w.cooldowns = map[string]work.Cooldown{}
	}
	w.cooldowns[scope] = c
	return nil
}

func (w *fakes) KeyLimits(_ context.Context, scope string) (work.KeyLimits, error) {
	return w.limits[scope], nil
}

func (w *fakes) SetKeyLimits(_ context.Context, scope string, limits work.KeyLimits) error {
	if w.limits != nil {
		w.limits[scope] = limits
	}
	return nil
}

func (w *fakes) Fit(_ context.Context, req llm.Request) ([]llm.Message, error) {
	return req.Messages, nil
}

func (w *fakes) Repair(_ context.Context, req llm.Request, objection *llm.Error) ([]llm.Message, error) {
	if objection.Kind != llm.Overflow {
		return nil, nil
	}
	w.tried = append(w.tried, "compact")
	return req.Messages, nil
}

// turn asks a new chain, in which each letter of models has each digit of keys, and returns what it tried.
func (w *fakes) turn(ctx context.Context, models, keys string) (string, error) {
	chain := Chain{Provider: w, Health: w, Window: w, Notify: func(text string) { w.notices = append(w.notices, text) }}
	for _, id := range models {
		route := llm.Route{Model: llm.Model{Provider: "p", ID: string(id)}}
		for _, key := range keys {
			route.Keys = append(route.Keys, llm.Key{ID: string(key)})
		}
		chain.Routes = append(chain.Routes, route)
	}
	w.tried = nil
	_, err := chain.Complete(ctx, []llm.Message{llm.UserText("hi")}, func(d llm.Delta) {
		if d.Reset {
			w.resets++
		}
	})
	return strings.Join(w.tried, " "), err
}

func TestWhatEachFailureLeadsTo(t *testing.T) {
	for _, c := range []struct {
		name, at    string
		fault       llm.Error
		first, next string // what two turns try
	}{
		{"a rate limit benches the model on each key", "a", llm.Error{Kind: llm.RateLimit}, "a1 a1 a2 a2 b1", "b1"},
		{"an outage of one key", "a1", llm.Error{Kind: llm.Transient}, "a1 a1 a2", "a2"},
		{"waiting will not help", "a", llm.Error{Kind: llm.Transient, NoRetry: true}, "a1 a2 b1", "b1"},
		{"a missing model leaves its key usable", "a", llm.Error{Kind: llm.Invalid, RejectedPart: llm.NoSuchModel}, "a1 a2 b1", "b1"},
		{"a refused key", "1", llm.Error{Kind: llm.Auth}, "a1 a2", "a2"},
		{"an unpaid key is not tried on another model", "a", llm.Error{Kind: llm.Billing}, "a1 a2", "a1 a2"},
		{"a bad request benches nothing", "a", llm.Error{Kind: llm.Invalid}, "a1 b1", "a1 b1"},
		{"overflow compacts once", "a", llm.Error{Kind: llm.Overflow}, "a1 compact a1 b1", "a1 compact a1 b1"},
		{"a refusal ends the run", "a", llm.Error{Kind: llm.Refused}, "a1", "a1"},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := &fakes{faults: map[string]*llm.Error{c.at: &c.fault}}
				for _, want := range []string{c.first, c.next} {
					if got, _ := w.turn(t.Context(), "ab", "12"); got != want {
						t.Errorf("tried %q, want %q", got, want)
					}
				}
			})
		})
	}
}

func TestWaits(t *testing.T) {
	for _, c := range []struct {
		models      string
		asked, want time.Duration
	}{
		{"ab", 10 * time.Second, 10 * time.Second},
		{"ab", 11 * time.Second, 0},
		{"a", 11 * time.Second, 11 * time.Second},
		{"a", time.Hour, time.Minute},
	} {
		synctest.Test(t, func(t *testing.T) {
			w, began := &fakes{faults: map[string]*llm.Error{"a": {Kind: llm.RateLimit, RetryAfter: c.asked}}}, time.Now()
			if tried, _ := w.turn(t.Context(), c.models, "1"); time.Since(began) != c.want {
				t.Errorf("%+v: tried %s in %s", c, tried, time.Since(began))
			}
		})
	}
}

func TestCancellingEndsAWaitAndBenchesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		w := &fakes{faults: map[string]*llm.Error{"a": {Kind: llm.RateLimit, RetryAfter: 5 * time.Second}}}
		if tried, err := w.turn(ctx, "ab", "1"); tried != "a1" || !errors.Is(err, context.DeadlineExceeded) || len(w.cooldowns) > 0 {
			t.Errorf("tried %q; %v; %v", tried, err, w.cooldowns)
		}
	})
}

func TestCooldownsDoubleAndThePrimaryComesBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limited := &llm.Error{Kind: llm.RateLimit, NoRetry: true}
		w := &fakes{faults: map[string]*llm.Error{"a": limited, "b": limited}}
		turn := func(after time.Duration, want string, notices int) {
			t.Helper()
			time.Sleep(after)
			if got, err := w.turn(t.Context(), "abc", "12"); got != want || err != nil || len(w.notices) != notices {
				t.Fatalf("tried %q, want %q; %v; notices %q", got, want, err, w.notices)
			}
		}
		turn(0, "a1 a2 b1 b2 c1", 1)
		turn(29*time.Second, "c1", 1)
		turn(time.Second, "a1 a2 b1 b2 c1", 2)
		w.faults = nil
		turn(59*time.Second, "c1", 2)
		turn(time.Second, "a1", 2)
		if c := w.cooldowns["p/a, key 1"]; c != (work.Cooldown{}) {
			t.Errorf("the cooldown stays: %+v", c)
		}
	})
}

func TestLastErrorGivesEachModelsOwnCause(t *testing.T) {
	w := &fakes{faults: map[string]*llm.Error{
		"a": {Kind: llm.Invalid, Message: "no such field"}, "b": {Kind: llm.Billing, Status: 402, Message: "no credit"},
	}}
	_, err := w.turn(t.Context(), "ab", "1")
	const want = "every model failed:\n- p/a: the request was rejected: no such field\n- p/b: a billing problem (HTTP 402): no credit"
	if e, ok := errors.AsType[*work.Error](err); !ok || e.Cause != work.CauseModel || err.Error() != want || w.resets != 2 {
		t.Errorf("got %v, and %d resets", err, w.resets)
	}
}
