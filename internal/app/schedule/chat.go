package schedule

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"chela/internal/base/errs"
	"chela/internal/base/texts"
	"chela/internal/core/llm"
	"chela/internal/core/reply"
	"chela/internal/core/transcript"
	"chela/internal/core/work"
	"chela/internal/store"
	"chela/internal/tools/cron"
)

// A job that is aimed at a chat is shown this much of it.
const recentMessages, recentMessageBytes = 6, 400

// withRecentTalk gives a job's input the end of the chat that it is aimed at, with that chat's mark, model and thinking level.
func (s *scheduler) withRecentTalk(ctx context.Context, in work.Input, chat string) (work.Input, error) {
	session, err := s.db.Session(ctx, chat)
	if err != nil {
		return in, store.IgnoreNotFound(err)
	}
	entries, err := s.db.VisibleEntries(ctx, session, transcript.NewView(chat, "", in.Audience()))
	if err != nil {
		return in, err
	}
	var lines []string
	for _, e := range slices.Backward(entries) {
		if len(lines) == recentMessages {
			break
		}
		if (e.Is(llm.User) || e.Is(llm.Assistant)) && !e.Message.Synthetic && e.Message.Text() != "" {
			lines = append(lines, fmt.Sprintf("%s: %q", e.Message.Role, texts.Line(e.Message.Text(), recentMessageBytes)))
		}
	}
	if slices.Reverse(lines); len(lines) > 0 {
		in.Message.Preamble = fmt.Sprintf("[The conversation in the session %s last went like this; look up more if you need it.\n%s]\n%s",
			chat, strings.Join(lines, "\n"), in.Message.Preamble)
	}
	in.Options.Model, in.Options.Thinking = cmp.Or(in.Options.Model, session.Settings.Model), cmp.Or(in.Options.Thinking, session.Settings.Thinking)
	return withMark(in, session.Untrusted), nil
}

// addToChat appends a job's text and its result to the chat that it is aimed at, where the user sees them and the next
// turn knows of them. No model is asked, and nothing is sent again.
func (s *scheduler) addToChat(ctx context.Context, job cron.Job, in work.Input, chat string, end *cron.AttemptResult) error {
	answer := reply.Shown(end.Reply)
	if answer == "" || answer == work.AllClearToken {
		return nil
	}
	told := work.Input{
		ID: in.ID + ":told", SessionKey: chat, Message: llm.UserText(job.Text()), Answer: answer, Written: new(""),
		From: in.From, Lane: work.Background, Mode: work.Followup,
	}
	told.Message.Preamble, told.Message.Untrusted = fmt.Sprintf("[The scheduled job %q ran.]\n", job.Name), end.Untrusted
	_, err := s.app.Turns.Send(ctx, told)
	if errors.Is(err, errs.ErrInvalid) || errors.Is(err, store.ErrArchived) || errors.Is(err, store.ErrQueueFull) {
		end.Origin = chat // a note waits until the chat takes messages again
		return nil
	}
	return err
}
