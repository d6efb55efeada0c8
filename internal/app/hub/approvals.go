package hub

import (
	"context"

	"chela/internal/core/approval"
	"chela/internal/core/work"
)

// sendPendingApprovals queues every waiting request for approval, since a crash or lost events may have left one unsent.
// A request that was already queued is not sent twice.
func (h *Hub) sendPendingApprovals(ctx context.Context) {
	requests, err := h.app.Waits.Approvals(ctx, "")
	if err != nil {
		h.log.Warn("the waiting approvals cannot be read", "error", err)
	}
	for _, request := range requests {
		h.sendApproval(ctx, request)
	}
}

// sendApproval shows a request for approval in the chat that its run came from.
func (h *Hub) sendApproval(ctx context.Context, request approval.Request) {
	run, err := h.db.RunRecord(ctx, request.RunID)
	if err != nil || run.Input.Route.Channel == "" {
		return
	}
	out := work.ApprovalMessage(request, run.Input.Route.Chat())
	if _, err := h.db.Enqueue(ctx, "approval:"+request.ID, request.RunID, out); err != nil {
		h.log.Warn("a request for approval could not be sent", "run", request.RunID, "error", err)
	}
}
