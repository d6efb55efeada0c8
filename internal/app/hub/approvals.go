package hub

import (
	"context"

	"chela/internal/tools/approval"
)

// askAgain covers the requests that parked a run just before a crash. Those that were sent are not sent twice.
func (h *Hub) askAgain(ctx context.Context) {
	requests, err := h.app.Waits.Approvals(ctx, "")
	if err != nil {
		h.log.Warn("the waiting approvals cannot be read", "error", err)
	}
	for _, request := range requests {
		h.ask(ctx, request)
	}
}

// ask shows a request for approval in the chat that its run came from.
func (h *Hub) ask(ctx context.Context, request approval.Request) {
	run, err := h.db.RunRecord(ctx, request.RunID)
	if err != nil || run.Input.Route.Channel == "" {
		return
	}
	out := request.ForChat(run.Input.Route.Chat())
	if _, err := h.db.Enqueue(ctx, "approval:"+request.ID, request.RunID, out); err != nil {
		h.log.Warn("a request for approval could not be sent", "run", request.RunID, "error", err)
	}
}
