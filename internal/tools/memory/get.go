package memory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"

	"chela/internal/base/fspath"
	"chela/internal/base/texts"
	"chela/internal/core/work"
	"chela/internal/store"
)

const (
	defaultLines   = 200
	defaultEntries = 20
	pageBytes      = 16_000
)

type getArgs struct {
	Path, Corpus string
	From, Lines  int
}

// cited returns the arguments with the line of a whole citation moved from Path to From.
func (args getArgs) cited() getArgs {
	args.Path = strings.TrimSpace(args.Path)
	if at := strings.LastIndexByte(args.Path, '#'); at >= 0 {
		first, _, _ := strings.Cut(strings.TrimPrefix(args.Path[at+1:], "L"), "-")
		if from, err := strconv.Atoi(first); err == nil {
			args.Path, args.From = args.Path[:at], cmp.Or(args.From, from)
		}
	}
	args.From = max(args.From, 1)
	return args
}

// get reads part of a note or of a conversation.
func (s *Service) get(ctx context.Context, scope Scope, args getArgs, maxBytes int) (string, error) {
	if args.From < 0 || args.Lines < 0 {
		return "", errors.New("from and lines cannot be negative")
	}
	args = args.cited()
	room := min(pageBytes, cmp.Or(maxBytes, pageBytes), scope.Agent.Tools.MaxResultBytes) - len(args.Path) - 100
	if work.AgentOf(args.Path) != "" || args.Corpus == corpusSessions && !isMarkdown(args.Path) {
		return s.getConversation(ctx, scope, args, room)
	}
	return s.getNote(scope, args, room)
}

func (s *Service) getNote(scope Scope, args getArgs, room int) (string, error) {
	if err := scope.checkAccess(corpusNotes); err != nil {
		return "", err
	}
	name, err := noteName(scope.Workspace, args.Path)
	if err != nil {
		return "", err
	}
	text, err := s.readWorkspaceNote(scope.Workspace, name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return name + " does not exist: nothing has been noted there.", nil
	case err != nil:
		return "", fmt.Errorf("cannot read %s: %w", name, fspath.Cause(err))
	case text == "":
		return name + " is empty.", nil
	}
	var body strings.Builder
	total, last := 0, args.From-1
	limit := min(cmp.Or(args.Lines, defaultLines), max(scope.Agent.Tools.MaxResultLines-2, 1))
	for line := range strings.Lines(text) {
		if total++; total == last+1 && total-args.From < limit && (total == args.From || body.Len()+len(line) <= room) {
			body.WriteString(line)
			last = total
		}
	}
	if args.From > total {
		return "", fmt.Errorf("%s ends at line %d; use a lower from", name, total)
	}
	return page(name, "lines", args.From, last, total, body.String()), nil
}

func (s *Service) getConversation(ctx context.Context, scope Scope, args getArgs, room int) (string, error) {
	if err := scope.checkAccess(corpusSessions); err != nil {
		return "", err
	}
	session, err := s.findConversation(ctx, scope, args.Path)
	// Both cases give the same error, so that the caller cannot learn which other sessions exist.
	if errors.Is(err, store.ErrNotFound) || err == nil && !scope.canAccess(session.Key) {
		return "", fmt.Errorf("there is no conversation %s that can be read here; use a path from memory_search", texts.Line(args.Path, 200))
	} else if err != nil {
		return "", err
	}
	total := int(session.Entries)
	if args.From > total {
		return "", fmt.Errorf("%s ends at entry %d; use a lower from", args.Path, total)
	}
	last := args.From - 1 + min(cmp.Or(args.Lines, defaultEntries), defaultLines, total-args.From+1)
	entries, err := s.conversations.Entries(ctx, session, int64(args.From), int64(last)+1)
	if err != nil {
		return "", err
	}
	var body strings.Builder
	for _, e := range entries {
		text := s.messageText(e)
		if text == "" {
			continue
		}
		text = fmt.Sprintf("#%d, %s\n  %s\n", e.Seq, speaker(e), strings.ReplaceAll(text, "\n", "\n  "))
		if body.Len() > 0 && body.Len()+len(text) > room {
			last = int(e.Seq) - 1
			break
		}
		body.WriteString(text)
	}
	return page(args.Path, "entries", args.From, last, total, cmp.Or(body.String(), "(only tool use)")), nil
}

// findConversation finds a transcript by its conversationPath, or a session's current transcript by the session's
// key. Both keys and ids may contain "@".
func (s *Service) findConversation(ctx context.Context, scope Scope, path string) (store.Session, error) {
	if work.CheckName(texts.Head(path, 500)) != nil || len(path) > 1100 {
		return store.Session{}, store.ErrNotFound
	}
	for at := range len(path) {
		if path[at] != '@' {
			continue
		}
		session, err := s.conversations.Transcript(ctx, path[at+1:])
		if err == nil && session.Key == path[:at] || err != nil && !errors.Is(err, store.ErrNotFound) {
			return session, err
		}
	}
	return s.conversations.Session(ctx, work.SessionKey(scope.Agent.ID, path))
}

func page(path, unit string, first, last, total int, body string) string {
	text := fmt.Sprintf("%s, %s %d-%d of %d\n%s", path, unit, first, last, total, strings.TrimSuffix(body, "\n"))
	if last < total {
		text += fmt.Sprintf("\n[Go on with from=%d.]", last+1)
	}
	return text
}
