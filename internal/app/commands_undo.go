package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"chela/internal/api"
	"chela/internal/base/texts"
	"chela/internal/core/work"
	"chela/internal/host/undo"
)

func (s *Commands) undoCommand(ctx context.Context, in work.Input, args string) (commandResult, error) {
	return s.undoOrRedo(ctx, undo.Request{SessionKey: in.SessionKey}, "/undo", args)
}

func (s *Commands) redoCommand(ctx context.Context, in work.Input, args string) (commandResult, error) {
	return s.undoOrRedo(ctx, undo.Request{SessionKey: in.SessionKey, Redo: true}, "/redo", args)
}

func (s *Commands) undoOrRedo(ctx context.Context, q undo.Request, name, args string) (commandResult, error) {
	q.Apply = slices.Contains([]string{"yes", "y", "confirm"}, strings.ToLower(strings.TrimLeft(args, "-")))
	if args != "" && !q.Apply {
		return commandResult{}, fmt.Errorf("%s shows what it would do, and %[1]s yes does it", name)
	}
	report, err := api.UndoTurn.Call(ctx, s.ops, q)
	if err != nil {
		return commandResult{}, err
	}
	const maxLines = 20
	if report.Turn == nil {
		return replyf("%s", report.Text(maxLines))
	}
	return replyf("%s\n%s", texts.Fenced(report.Text(maxLines)), report.NextSteps(name+" yes", "/undo", "/redo"))
}

func (s *Commands) diffCommand(ctx context.Context, in work.Input, args string) (commandResult, error) {
	back, err := strconv.Atoi(cmp.Or(args, "0"))
	if err != nil || back < 0 {
		return commandResult{}, errors.New("/diff shows the last turn that changed files, /diff 1 the one before it, and so on")
	}
	q := undo.DiffRequest{SessionKey: in.SessionKey, Back: back, MaxBytes: 60_000}
	if in.Route.Channel != "" { // a chat app would split a long diff into many messages
		q.MaxBytes = 7000
	}
	diff, err := api.DiffTurn.Call(ctx, s.ops, q)
	if err != nil {
		return commandResult{}, err
	} else if diff.Turn == nil {
		return replyf("%s", diff.Text())
	}
	text := strings.Replace(texts.Fenced(texts.Printable(diff.Text())), "\n", "diff\n", 1)
	if diff.Omitted > 0 {
		text += "\n`chela diff` shows more."
	}
	return replyf("%s", text)
}
