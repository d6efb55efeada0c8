package app

import (
	"context"
	"errors"
	"slices"
	"strings"

	"chela/internal/core/reply"
	"chela/internal/core/work"
	"chela/internal/tools/approval"
)

// Verdict is the local user's answer to a request.
type Verdict struct {
	ID       string            `json:"id"`
	Decision approval.Decision `json:"decision"`
	// Follow waits for the run as ApproveAndFollow does.
	Follow bool `json:"follow,omitempty"`
}

// Decide answers a request for the command line.
func (a *App) Decide(ctx context.Context, v Verdict) (reply string, err error) {
	by := work.LocalOwner("cli")
	if v.Follow {
		return a.ApproveAndFollow(ctx, v.ID, v.Decision, by)
	}
	return "", a.Approve(ctx, v.ID, v.Decision, by)
}

func (a *App) approveCommand(ctx context.Context, in work.Input, args string) (answer, error) {
	if !in.From.MayApprove {
		return answer{}, errors.New("this client may not see or answer approvals: that takes the WebSocket scope operator.approvals")
	}
	words := strings.Fields(args)
	if len(words) == 0 {
		requests, err := a.Approvals(ctx)
		if err != nil || len(requests) == 0 {
			return answer{reply: "Nothing is waiting for approval."}, err
		}
		var prompts []string
		for _, r := range requests {
			prompts = append(prompts, r.Prompt())
		}
		return say("%s", strings.Join(prompts, "\n\n"))
	}
	if len(words) != 2 {
		return answer{}, errors.New("use /approve ID allow-once|allow-always|deny; /approve alone lists what waits")
	}
	decision, err := approval.ParseDecision(words[1])
	if err != nil {
		return answer{}, err
	}
	reply, err := a.ApproveAndFollow(ctx, words[0], decision, in.From)
	return answer{reply: reply}, err
}

// ApproveAndFollow is Approve with a reply for a person. A terminal's process would exit under the
// run that it has just resumed, so there it waits until that run ends or asks again.
func (a *App) ApproveAndFollow(ctx context.Context, id string, decision approval.Decision, by work.Sender) (string, error) {
	requests, err := a.Approvals(ctx)
	if err == nil {
		err = a.Approve(ctx, id, decision, by)
	}
	if err != nil {
		return "", err
	}
	said := "Approval " + id + ": " + string(decision) + "."
	i := slices.IndexFunc(requests, func(r approval.Request) bool { return strings.EqualFold(r.ID, id) })
	if !a.terminal || i < 0 {
		return said, nil
	}
	for runID := requests[i].RunID; ; {
		changed := a.changes.next()
		switch outcome, err := a.store.Outcome(ctx, runID); {
		case err != nil:
			return said, err
		case outcome != nil:
			return strings.TrimSpace(said + "\n" + reply.Shown(outcome.Reply) + outcome.Error), nil
		}
		requests, err := a.Approvals(ctx)
		if i := slices.IndexFunc(requests, func(r approval.Request) bool { return r.RunID == runID }); i >= 0 {
			return said + "\n" + requests[i].Prompt(), err
		}
		if !awaitChange(ctx, changed) {
			return said, ctx.Err()
		}
	}
}
