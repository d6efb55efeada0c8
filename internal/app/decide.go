package app

import (
	"context"
	"errors"
	"strings"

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
		return a.Waits.ApproveAndFollow(ctx, v.ID, v.Decision, by)
	}
	return "", a.Waits.Approve(ctx, v.ID, v.Decision, by)
}

func (a *App) approveCommand(ctx context.Context, in work.Input, args string) (answer, error) {
	if !in.From.MayApprove {
		return answer{}, errors.New("this client may not see or answer approvals: that takes the WebSocket scope operator.approvals")
	}
	words := strings.Fields(args)
	if len(words) == 0 {
		requests, err := a.Waits.Approvals(ctx, "")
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
	reply, err := a.Waits.ApproveAndFollow(ctx, words[0], decision, in.From)
	return answer{reply: reply}, err
}

// ApprovalsOf lists the requests of one session that wait for an answer, or all of them if the key is empty.
func (a *App) ApprovalsOf(ctx context.Context, sessionKey string) ([]approval.Request, error) {
	return a.Waits.Approvals(ctx, sessionKey)
}
