package schedule

import (
	"context"
	_ "embed" // prose for the model
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"chela/internal/app"
	"chela/internal/base/errs"
	"chela/internal/chat/access"
	"chela/internal/core/llm"
	"chela/internal/core/tool"
	"chela/internal/core/work"
	"chela/internal/engine/acp"
	"chela/internal/store"
	"chela/internal/tools/cron"
	"chela/internal/tools/toolcatalog"
)

//go:embed job.md
var jobNote string

// runJob makes one attempt at a job. Each step is committed and may be repeated, so after a crash the same call
// continues where the last one stopped.
func (s *scheduler) runJob(ctx context.Context, id string) error {
	job, err := s.app.Jobs.Begin(ctx, id)
	if err != nil || job.State.Running == nil {
		return store.IgnoreNotFound(err)
	}
	allowed, err := s.creatorAllowed(ctx, job)
	if err != nil {
		return err
	}
	in, chat, end, err := s.inputOf(ctx, job)
	if !allowed {
		err = fmt.Errorf("it was made by %s on %s, who no longer has those rights; allow them again, or remove the job", job.Creator.From.ID, job.Creator.From.Channel)
	}
	switch {
	case err != nil:
		end.Outcome = work.Outcome{Status: work.Failed, Cause: work.CauseConfig, Error: err.Error()}
	case s.waitsForHeartbeat(job):
		end.Status = work.OK
		err = s.app.Turns.Wake(ctx, app.Wake{ID: in.ID, AgentID: job.AgentID, Text: fmt.Sprintf("[Scheduled event %q] %s", job.Name, job.Text()), Later: true})
		if errors.Is(err, store.ErrQueueFull) {
			end.Outcome = work.Outcome{Status: work.Failed, Cause: work.CauseLimit, Error: err.Error()}
		} else if err != nil {
			return err
		}
	default:
		if err := s.runGated(ctx, job, in, chat, &end); err != nil {
			return store.IgnoreNotFound(err)
		}
	}
	if end.Status != work.OK {
		s.log.Warn("a scheduled job failed", "job", id, "run", in.ID, "error", end.Error)
	}
	if err := store.IgnoreNotFound(s.app.Jobs.End(ctx, id, end)); err != nil || job.Gate.Command == "" || in.SessionKey == "" {
		return err
	}
	return s.deleteSession(ctx, gateSession(in))
}

// runGated runs a job's turn unless its gate is shut, and fills in end. chat is the conversation that the turn stands
// in for, if any.
func (s *scheduler) runGated(ctx context.Context, job cron.Job, in work.Input, chat string, end *cron.AttemptResult) (err error) {
	asked := in
	if job.Gate.Command != "" {
		v, err := s.checkGate(ctx, job.Gate, job.State.Gate, in)
		if err != nil {
			return err
		} else if v.state.News == nil {
			end.Outcome, end.Skipped = v.outcome, v.skipped
			return nil
		} else if err := s.app.Jobs.SaveGate(ctx, job, v.state); err != nil {
			return err
		}
		asked = withGateNews(asked, v.state)
	}
	if chat != "" {
		if asked, err = s.withRecentTalk(ctx, asked, chat); err != nil {
			return err
		}
	}
	if end.Outcome, err = s.runTurn(ctx, asked); err != nil {
		return err
	}
	end.MayHaveActed = end.Status != work.OK && s.acted(ctx, in.ID)
	if chat != "" && end.Status == work.OK {
		return s.addToChat(ctx, job, in, chat, end)
	}
	return nil
}

// creatorAllowed reports whether whoever made a job in a chat could still do so. If the chat account was
// removed or switched off, the owner's jobs are allowed and a guest's are not.
func (s *scheduler) creatorAllowed(ctx context.Context, j cron.Job) (bool, error) {
	by, cfg := j.Creator, s.app.Config()
	if by == nil {
		return true, nil
	}
	account, ok := cfg.ChannelAccount(by.From.Channel, by.Chat.Account)
	if !ok {
		return by.From.Owner, nil
	}
	return access.SenderAllowed(ctx, cfg, s.db, account, by.From, by.Profile, by.Chat, work.Shared(j.SessionKey))
}

// waitsForHeartbeat reports whether a job is left for the next heartbeat. Only the owner's own jobs can be, since that
// turn has all the owner's rights.
func (s *scheduler) waitsForHeartbeat(j cron.Job) bool {
	return j.WakeMode == "next-heartbeat" && j.SessionTarget == "main" && j.Creator == nil && j.Payload.ToolsAllow == nil && j.Gate.Command == "" &&
		j.Delivery.Mode == "announce" && j.Delivery.To == ""
}

// runTurn sends an input unless that was done before, and waits for its outcome. A permanent refusal is returned as a
// failed outcome.
func (s *scheduler) runTurn(ctx context.Context, in work.Input) (work.Outcome, error) {
	_, err := s.app.Turns.Outcome(ctx, in.ID)
	if errors.Is(err, store.ErrNotFound) {
		_, err = s.app.Turns.Send(ctx, in)
	}
	if errors.Is(err, errs.ErrInvalid) || errors.Is(err, store.ErrArchived) {
		return work.Outcome{Status: work.Failed, Cause: work.CauseConfig, Error: err.Error()}, nil
	} else if err != nil {
		return work.Outcome{}, err
	}
	return s.app.Turns.Wait(ctx, in.ID)
}

// inputOf returns the input of a job's running attempt. A job that is aimed at one of the owner's chats gets a session
// of its own, and chat is then the key of that chat.
func (s *scheduler) inputOf(ctx context.Context, j cron.Job) (in work.Input, chat string, end cron.AttemptResult, err error) {
	attempt, p := *j.State.Running, j.Payload
	in = work.Input{
		ID: j.RunID(attempt), Message: llm.UserText(j.Text()), From: work.Sender{Channel: "cron", Owner: true},
		Lane: work.Background, Mode: work.Followup, Delivery: work.DeliverReplies, TimeoutSeconds: p.TimeoutSeconds,
		Options: work.Options{Model: p.Model, Thinking: llm.ThinkingLevel(p.Thinking), Tools: work.ToolFilter{Allow: p.ToolsAllow}},
	}
	in.Message.Preamble = fmt.Sprintf("[%s Its name is %q, and it was due %s.]\n", strings.TrimSpace(jobNote), j.Name,
		time.UnixMilli(attempt.SlotMs).In(s.app.Jobs.Zone(j)).Format("Mon 2006-01-02 15:04"))
	if p.LightContext {
		in.Options.PromptMode = work.MinimalPrompt
	}
	if by := j.Creator; by != nil {
		in.From, in.Options.Public, in.Options.Tools.Ceiling = by.From, by.Public, append([]string{}, by.Tools...)
		in.Message.Untrusted, in.Hosts = by.Untrusted, by.Hosts
		if by.Profile != nil {
			in.Profile = *by.Profile
		}
	}
	in.Route, _ = s.app.Jobs.Route(ctx, j) // if there is no route, End records that
	if end.Main, err = s.app.Sessions.SessionKey(j.AgentID, ""); err != nil {
		return in, "", end, err
	}
	name := strings.TrimPrefix(j.SessionTarget, "session:")
	if j.SessionTarget == "isolated" {
		name = in.ID
	}
	if in.SessionKey, err = s.app.Sessions.SessionKey(j.AgentID, name); err != nil {
		return in, "", end, err
	}
	s.app.Chats.IsolateIfPublic(ctx, &in, s.app.Jobs.VisibleToOthers(ctx, j, in.Route), in.ID)
	origin, originErr := s.app.Sessions.SessionKey(j.AgentID, j.SessionKey)
	own := work.SessionKey(work.AgentOf(in.SessionKey), in.ID)
	if (in.SessionKey == end.Main || in.SessionKey == origin) && !in.Options.Public {
		chat, in.SessionKey = in.SessionKey, own
	}
	if in.SessionKey == own {
		in.Routine = j.Routine()
		in.Routine.Named = namedTools(j.Text())
	}
	// The session that made the job is told of its result, unless that would bring a guest's words into
	// the owner's next turn, or a private result into a session that others read.
	if originErr == nil && origin != in.SessionKey && origin != chat && in.From.Owner && (in.Options.Public || s.app.Chats.IsOwnersSession(ctx, origin)) {
		end.Origin = origin
	}
	return in, chat, end, nil
}

// namedTools returns the built-in tools whose names a text holds.
func namedTools(text string) (names []string) {
	for _, t := range toolcatalog.All() {
		if strings.Contains(text, t.Name) {
			names = append(names, t.Name)
		}
	}
	return names
}

// acted reports whether a run may have changed anything, so that to run it again would repeat that.
func (s *scheduler) acted(ctx context.Context, runID string) bool {
	risky := func(call llm.Block) bool { return toolcatalog.All().Find(call.Name).Risk != tool.LowRisk }
	record, err := s.db.RunRecord(ctx, runID)
	if err != nil {
		return store.IgnoreNotFound(err) != nil
	}
	entries, err := s.db.EntriesOfRun(ctx, record)
	for _, e := range entries {
		if acp.HandedOver(e) || e.Is(llm.Assistant) && slices.ContainsFunc(e.Message.Calls(), risky) {
			return true
		}
	}
	return err != nil
}
