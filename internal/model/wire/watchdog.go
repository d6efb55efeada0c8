package wire

import (
	"context"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"chela/internal/core/llm"
)

const (
	trailerWait = 5 * time.Second        // how long to wait for optional data: the usage, or an error's body
	drainWait   = 100 * time.Millisecond // how long to wait for the end of the body after a complete reply
	never       = time.Duration(math.MaxInt64)
)

// watchdog cancels a request that makes no progress. A timeout of zero never fires.
//
// Before the first token, only output counts as progress. After it, a keep-alive also restarts the idle timeout,
// because Anthropic sends nothing else while it buffers a long argument or hides its reasoning. Keep-alives alone
// can extend the wait only up to the first-token timeout, so every stall ends.
type watchdog struct {
	timer       *time.Timer
	first, idle time.Duration
	reasoning   time.Duration
	progress    int
	progressAt  time.Time
	started     atomic.Bool
}

func newWatchdog(model llm.Model, cancel context.CancelCauseFunc) *watchdog {
	w := &watchdog{first: orNever(model.FirstTokenTimeout), idle: orNever(model.IdleTimeout), reasoning: model.ReasoningTimeout}
	w.timer = time.AfterFunc(w.first, func() {
		if w.started.Load() {
			cancel(fmt.Errorf("the reply stalled: no output within the idle timeout of %s", w.idle))
		} else {
			cancel(fmt.Errorf("no output within the first-token timeout of %s; raise it if this model is slow to start", w.first))
		}
	})
	return w
}

func orNever(timeout time.Duration) time.Duration {
	if timeout <= 0 {
		return never
	}
	return timeout
}

// observe is called for each line that the server sends.
func (w *watchdog) observe(reply *Reply) {
	wait := w.idle
	if reply.reasoning { // OpenAI's models can reason for many minutes and send nothing
		wait = max(wait, w.reasoning)
	}
	if reply.finish != "" {
		wait = min(wait, trailerWait)
	}
	switch {
	case reply.progress != w.progress:
		w.progress, w.progressAt = reply.progress, time.Now()
		w.started.Store(true)
		w.reset(wait)
	case w.started.Load() && reply.finish == "":
		w.reset(min(wait, max(w.first, wait)-time.Since(w.progressAt)))
	}
}

func (w *watchdog) reset(wait time.Duration) { w.timer.Reset(wait) }

func (w *watchdog) stop() { w.timer.Stop() }
