package app

import (
	"context"
	"errors"
	"strings"

	"chela/internal/core/approval"
	"chela/internal/core/work"
)

func (s *Commands) approveCommand(ctx context.Context, in work.Input, args string) (commandResult, error) {
	if !in.From.MayApprove {
		return commandResult{}, errors.New("this client may not see or answer approvals: that takes the WebSocket scope operator.approvals")
	}
	words := strings.Fields(args)
	if len(words) == 0 {
		requests, err := s.waits.Approvals(ctx, "")
		if err != nil || len(requests) == 0 {
			return commandResult{reply: "Nothing is waiting for approval."}, err
		}
		var prompts []string
		for _, r := range requests {
			prompts = append(prompts, r.Prompt())
		}
		return replyf("%s", strings.Join(prompts, "\n\n"))
	}
	if len(words) != 2 {
		return commandResult{}, errors.New("use /approve ID allow-once|allow-session|allow-always|deny; /approve alone lists what waits")
	}
	decision, err := approval.ParseDecision(words[1])
	if err != nil {
		return commandResult{}, err
	}
	reply, err := s.waits.ApproveAndFollow(ctx, words[0], decision, in.From)
	return commandResult{reply: reply}, err
}
