package waits

import (
	"context"
	"time"

	"chela/internal/core/event"
	"chela/internal/core/work"
	"chela/internal/tools/approval"
)

// superseded is what the model is told when a message takes the place of an answer.
const superseded = "the user sent a new message in place of an answer. Deal with that message, and ask again if this is still wanted"

// behindApproval deals with a new message that finds its session waiting for an approval. A terminal
// does not show a question that was put before it came, so the owner's message from there withdraws the request.
func (s *Service) behindApproval(ctx context.Context, in work.Input) {
	s.mu.Lock()
	defer s.mu.Unlock()
	all, _ := s.waiting(ctx) // the message is stored either way
	for _, p := range all {
		switch {
		case p.stored.SessionKey != in.SessionKey:
		case p.expired():
			_ = s.decide(ctx, p, "", work.Sender{}, unanswered)
		case in.From.Owner && in.From.Channel == "cli" && in.Lane == work.Chat:
			_ = s.decide(ctx, p, "", in.From, superseded)
		default:
			s.watch(p.Request)
			s.serveQueueBehind(ctx, p)
		}
	}
}

// serveQueueBehind keeps a waiting request from muting its session. A message that would steer the
// run withdraws the request, and so is answered at once. The senders of the others are told why they
// wait. It needs s.mu.
func (s *Service) serveQueueBehind(ctx context.Context, p pending) {
	inputs, err := s.store.UnfinishedInputs(ctx, p.stored.SessionKey)
	if err != nil || len(inputs) < 2 {
		return
	}
	queue, run := inputs[:len(inputs)-1], inputs[len(inputs)-1]
	if run.ID != p.Request.RunID { // it has ended meanwhile
		return
	}
	if next := queue[0]; next.From.Owner && next.Mode == work.Steer && next.Joins(run) {
		_ = s.decide(ctx, p, "", next.From, superseded)
		return
	}
	told := s.known[p.Request.ID].told
	for _, in := range queue {
		if in.Lane == work.Chat && !in.Message.Synthetic && !told[in.ID] {
			told[in.ID] = s.explainWait(ctx, in, p.Request) == nil
		}
	}
}

// explainWait tells the sender of in that it waits behind a request. Only the owner, alone, is shown the request.
func (s *Service) explainWait(ctx context.Context, in work.Input, r approval.Request) error {
	const intro = "Your message waits until this is answered.\n"
	if in.Route.Channel == "" {
		if in.From.Owner {
			s.runner.Events.Publish(event.Event{Kind: event.Notice, RunID: in.ID, SessionKey: in.SessionKey, Time: time.Now(), Text: intro + r.Prompt()})
		}
		return nil
	}
	out := work.Outgoing{Route: in.Route, Text: "I am waiting for the owner to approve something, and will answer you after that."}
	if in.Audience() == work.Owner {
		out = r.ForChat(in.Route)
		out.Text = intro + "\n" + out.Text
	}
	_, err := s.store.Enqueue(ctx, "behind:"+r.ID+":"+in.ID, "", out)
	return err
}
