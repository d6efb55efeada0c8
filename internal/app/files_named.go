package app

import (
	"context"
	"encoding/json"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"unicode"

	"chela/internal/api"
	"chela/internal/core/llm"
	"chela/internal/core/reply"
	"chela/internal/core/transcript"
	"chela/internal/host/undo"
	"chela/internal/store"
)

// maxMentions limits how many paths are looked up for a reply or a turn.
const maxMentions = 40

// NamedIn returns the files that each entry sends, mentions or has written, by the entry's sequence number. A file that
// was sent and cannot be opened is listed with the reason.
func (s *Files) NamedIn(c store.Conversation) map[int64][]api.File {
	scopeOf := sync.OnceValues(func() (fileScope, error) {
		return s.scope(api.FileQuery{SessionKey: c.Session.Key, SessionID: c.Session.ID})
	})
	named := map[int64][]api.File{}
	for _, e := range c.Entries {
		sent, mentioned := pathsIn(e)
		var seen []string
		for i, path := range slices.Concat(sent, mentioned) {
			scope, err := scopeOf()
			if err != nil { // The session's agent has left the config.
				return nil
			}
			if other := c.Runs[e.RunID].Workspace; other != "" && filepath.IsLocal(path) { // The agent's file of that name is another.
				path = filepath.Join(other, path)
			}
			resolved, err := scope.resolve(path)
			if err != nil && i >= len(sent) || err == nil && slices.Contains(seen, resolved) {
				continue
			}
			file := s.describe(scope, path)
			if file.Folder {
				file.Problem = "it is a folder"
			}
			if i < len(sent) || file.Problem == "" {
				named[e.Seq], seen = append(named[e.Seq], file), append(seen, resolved)
			}
		}
	}
	return named
}

// WrittenBy returns the first of the files that a turn made or changed, by commands too, and that are still there.
func (s *Files) WrittenBy(ctx context.Context, q api.TurnQuery) ([]api.File, error) {
	scope, err := s.scope(api.FileQuery{SessionKey: q.SessionKey, SessionID: q.SessionID})
	if err != nil {
		return nil, err
	}
	diff, err := s.undo.Diff(ctx, undo.DiffRequest{SessionKey: q.SessionKey, Turn: q.Turn, MaxBytes: 1})
	written := []api.File{}
	for _, path := range diff.Written[:min(len(diff.Written), maxMentions)] {
		if file := s.describe(scope, path); file.Problem == "" && !file.Folder {
			written = append(written, file)
		}
	}
	return written, err
}

// pathsIn returns the paths of an entry's MEDIA lines, and those that it may be speaking of.
func pathsIn(e transcript.Entry) (sent, mentioned []string) {
	switch {
	case e.Is(llm.Assistant):
		parsed := reply.Parse(e.Message.Text())
		for _, media := range parsed.Media[:min(len(parsed.Media), maxReplyFiles)] {
			if !isWebAddress(media) {
				sent = append(sent, strings.TrimPrefix(media, "file://"))
			}
		}
		return sent, mentionedPaths(parsed.Text)
	case e.Message != nil && len(e.Message.Details) > 0:
		var details struct{ Diffs []struct{ Path string } }
		_ = json.Unmarshal(e.Message.Details, &details) // Other tools' details have other shapes.
		for _, diff := range details.Diffs[:min(len(details.Diffs), maxMentions)] {
			mentioned = append(mentioned, diff.Path)
		}
	}
	return nil, mentioned
}

// mentionedPaths returns what looks like a file's path in Markdown outside its code blocks. A path with spaces is found
// if it is set off as code, in bold, in quotes or as a link's target.
func mentionedPaths(text string) (paths []string) {
	add := func(path string) {
		path = strings.TrimPrefix(strings.TrimPrefix(path, "sandbox:"), "file://")
		path = strings.TrimRight(strings.TrimSpace(path), ".!?:")
		if len(paths) < maxMentions && looksLikeFile(path) && !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	inCode := false
	for line := range strings.Lines(text) {
		if strings.HasPrefix(strings.TrimSpace(line), "```") {
			inCode = !inCode
		}
		if inCode || !strings.ContainsAny(line, "./") {
			continue
		}
		for _, marks := range [][2]string{{"`", "`"}, {"**", "**"}, {`"`, `"`}, {"“", "”"}, {"](<", ">"}, {"](", ")"}} {
			for _, rest, found := strings.Cut(line, marks[0]); found; _, rest, found = strings.Cut(rest, marks[0]) {
				var inside string
				inside, rest, _ = strings.Cut(rest, marks[1])
				if decoded, err := url.PathUnescape(inside); err == nil && marks[1] == ")" {
					inside = decoded
				}
				add(inside)
			}
		}
		for word := range strings.FieldsFuncSeq(line, endsPath) {
			add(word)
		}
	}
	return paths
}

func endsPath(r rune) bool {
	return unicode.IsSpace(r) || strings.ContainsRune("`*\"'()[]<>|,;“”‘’，。：；！？、（）「」《》", r)
}

func looksLikeFile(path string) bool {
	extension := filepath.Ext(path)
	named := len(extension) <= 10 && strings.ContainsFunc(extension, unicode.IsLetter) && !strings.Contains(extension, " ")
	return len(path) <= 1024 && !strings.Contains(path, "://") && (named || strings.Contains(path, "/") && !strings.Contains(path, " "))
}
