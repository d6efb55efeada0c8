package memory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"time"

	"chela/internal/base/fspath"
	"chela/internal/base/texts"
	"chela/internal/core/llm"
	"chela/internal/core/tool"
	"chela/internal/core/transcript"
	"chela/internal/core/work"
	"chela/internal/store"
)

const (
	defaultLines   = 200
	defaultEntries = 20
	pageBytes      = 16_000
	// A citation opens with this many lines or entries before it, as far as they fit in a quarter of the page.
	lead = 5
)

type getArgs struct {
	Path, Corpus string
	From, Lines  int

	lead int // how many lines or entries before From may be shown too
}

// cited returns the arguments with the line of a whole citation moved from Path to From.
func (args getArgs) cited() getArgs {
	args.Path = strings.TrimSpace(args.Path)
	if at := strings.LastIndexByte(args.Path, '#'); at >= 0 {
		place, _, _ := strings.Cut(args.Path[at+1:], ",")
		first, _, _ := strings.Cut(strings.TrimPrefix(place, "L"), "-")
		if from, err := strconv.Atoi(first); err == nil {
			if args.From == 0 && args.Lines == 0 {
				args.lead = lead
			}
			args.Path, args.From = args.Path[:at], cmp.Or(args.From, from)
		}
	}
	args.From = max(args.From, 1)
	return args
}

// get reads part of a note or of a conversation.
func (s *Service) get(ctx context.Context, scope Scope, args getArgs, maxBytes int) (tool.Result, error) {
	if args.From < 0 || args.Lines < 0 {
		return tool.Result{}, errors.New("from and lines cannot be negative")
	}
	args = args.cited()
	room := min(pageBytes, cmp.Or(maxBytes, pageBytes), scope.Agent.Tools.MaxResultBytes) - len(args.Path) - 100
	if work.AgentOf(args.Path) != "" || args.Corpus == corpusSessions && !isMarkdown(args.Path) {
		return s.getConversation(ctx, scope, args, room)
	}
	text, err := s.getNote(scope, args, room)
	return tool.Text(text), err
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
	var before []string
	number := 0
	for line := range strings.Lines(text) {
		if number++; number < args.From && number >= args.From-args.lead {
			before = append(before, line)
		}
	}
	if args.From > number {
		return "", fmt.Errorf("%s ends at line %d; use a lower from", name, number)
	}
	args.From -= fitting(before, room/4)
	var body strings.Builder
	total, last := 0, args.From-1
	limit := min(cmp.Or(args.Lines, defaultLines), max(scope.Agent.Tools.MaxResultLines-2, 1))
	for line := range strings.Lines(text) {
		if total++; total == last+1 && total-args.From < limit && (total == args.From || body.Len()+len(line) <= room) {
			body.WriteString(line)
			last = total
		}
	}
	return page(name, "lines", args.From, last, total, body.String()), nil
}

// fitting returns how many of the last of parts fit in room bytes.
func fitting(parts []string, room int) (n int) {
	for _, part := range slices.Backward(parts) {
		if room -= len(part); room < 0 {
			break
		}
		n++
	}
	return n
}

func (s *Service) getConversation(ctx context.Context, scope Scope, args getArgs, room int) (result tool.Result, err error) {
	if err := scope.checkAccess(corpusSessions); err != nil {
		return result, err
	}
	session, err := s.findConversation(ctx, scope, args.Path)
	// Both cases give the same error, so that the caller cannot learn which other sessions exist.
	if errors.Is(err, store.ErrNotFound) || err == nil && !scope.canAccess(session.Key) {
		return result, fmt.Errorf("there is no conversation %s that can be read here; use a path from memory_search", texts.Line(args.Path, 200))
	} else if err != nil {
		return result, err
	}
	total := int(session.Entries)
	if args.From > total {
		return result, fmt.Errorf("%s ends at entry %d; use a lower from", args.Path, total)
	}
	first, last := max(args.From-args.lead, 1), args.From-1+min(cmp.Or(args.Lines, defaultEntries), defaultLines, total-args.From+1)
	entries, err := s.conversations.Entries(ctx, session, int64(first), int64(last)+1)
	if err != nil {
		return result, err
	}
	shown := make([]string, len(entries))
	for i, e := range entries {
		shown[i] = s.entryText(scope, session.Key, e, args.Lines == 1)
	}
	before := shown[:min(args.From-first, len(shown))]
	skipped := len(before) - fitting(before, room/4)
	var body strings.Builder
	mark := ""
	for i, e := range entries {
		if i < skipped || shown[i] == "" {
			continue
		}
		if int(e.Seq) > args.From && body.Len() > 0 && body.Len()+len(shown[i]) > room {
			last = int(e.Seq) - 1
			break
		}
		body.WriteString(shown[i])
		mark = cmp.Or(mark, markOf(session, e.Seq, isOwnersMessage(e)))
	}
	result = tool.Text(page(args.Path, "entries", first+skipped, last, total, cmp.Or(body.String(), "(only tool use)")))
	result.Untrusted = mark
	return result, nil
}

// entryText returns what memory_get shows of an entry of the session at key, or "". The tool results of the asker's
// own session are named, and one that is asked for alone is shown, since a summary may have replaced it.
func (s *Service) entryText(scope Scope, key string, e transcript.Entry, alone bool) string {
	if e.Message == nil || !scope.Private && scope.Audience != work.Owner && hiddenFromGroup(key, e) {
		return ""
	}
	who, text := string(e.Message.Role), s.messageText(e)
	if e.Is(llm.ToolResult) && key == scope.SessionKey {
		if who = "result of " + texts.Line(e.Message.ToolName, 80); !alone {
			return fmt.Sprintf("#%d, %s; from=%d with lines=1 opens it\n", e.Seq, who, e.Seq)
		}
		text = toLF(s.secrets.Mask(e.Message.Text()))
	}
	if text == "" {
		return ""
	}
	day := e.Time.In(scope.Agent.Location()).Format(time.DateOnly)
	return fmt.Sprintf("#%d, %s on %s\n  %s\n", e.Seq, who, day, strings.ReplaceAll(text, "\n", "\n  "))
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
