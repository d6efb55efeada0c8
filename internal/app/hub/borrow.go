package hub

import (
	"context"
	"time"

	"chela/internal/chat/channel"
)

// borrowLinker is the app.BorrowLinker.
func (h *Hub) borrowLinker(name string) (channel.Linker, func()) {
	h.mu.Lock()
	a := h.accounts[name]
	h.mu.Unlock()
	if a == nil || a.receiver == nil {
		return nil, nil
	}
	linker, ok := a.adapter.(channel.Linker)
	if !ok {
		return nil, nil
	}
	return linker, a.receiver.pause()
}

// pause ends the receiver's connection, or its wait for the next one. It connects again as soon as resume is called.
func (r *receiver) pause() (resume func()) {
	r.update(func() {
		r.pauses++
		r.endRound()
	})
	r.round <- struct{}{}
	return func() {
		r.update(func() {
			r.pauses--
			if r.state.NeedsLink { // the next connection finds out whether that is still so
				r.state.NeedsLink, r.state.LastError, r.state.LastErrorAt = false, "", time.Time{}
			}
		})
		<-r.round
	}
}

// beginRound waits until the receiver is not paused. The context that it returns ends with ctx, or at the next pause.
func (r *receiver) beginRound(ctx context.Context) (round context.Context, end func()) {
	select {
	case r.round <- struct{}{}:
	case <-ctx.Done():
		return ctx, func() {}
	}
	round, cancel := context.WithCancel(ctx)
	r.update(func() {
		if r.endRound = cancel; r.pauses > 0 {
			cancel()
		}
	})
	return round, func() {
		cancel()
		<-r.round
	}
}
