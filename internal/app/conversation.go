package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"chela/internal/api"
	"chela/internal/base/errs"
	"chela/internal/base/texts"
	"chela/internal/core/transcript"
	"chela/internal/core/work"
	"chela/internal/store"
)

// Conversation is a part of a session's transcript, with the model that would answer next.
type Conversation struct {
	store.Conversation
	Model         string `json:"model,omitempty"`
	ContextWindow int    `json:"contextWindow,omitempty"`
	TextOnly      bool   `json:"textOnly,omitempty"` // The model cannot see pictures.
	NoModel       string `json:"noModel,omitempty"`  // This says why there is no model.
}

// Conversation reads the session with a full key, for display.
func (s *Sessions) Conversation(ctx context.Context, key string, window store.Window) (c Conversation, err error) {
	if c.Conversation, err = s.store.Conversation(ctx, key, window); err != nil {
		return c, explainMissing(err, window.SessionID)
	}
	c.Session, c.Entries = maskSession(s.Secrets, c.Session), transcript.Mask(c.Entries, s.Secrets)
	if c.Runs, err = maskReport(s.Secrets, c.Runs, nil); err != nil {
		return c, err
	}
	v, err := s.nextTurn(ctx, work.Input{SessionKey: key})
	if problem := cmp.Or(err, v.noModel); problem != nil { // A session can be read even if its agent has left the config.
		c.NoModel = s.Secrets.Mask(problem.Error())
	} else {
		c.Model, c.ContextWindow, c.TextOnly = v.model.Ref(), v.model.ContextWindow, !v.model.Images
	}
	return c, nil
}

// Search lists the sessions that match.
func (s *Sessions) Search(ctx context.Context, search api.SearchRequest) (api.SearchResult, error) {
	const firstPage, defaultLimit, maxBytes, timeout = 500, 50, 1000, 5 * time.Second
	if len(search.Words) > maxBytes {
		return api.SearchResult{}, errs.Invalid("a search may have at most %d bytes; use fewer words", maxBytes)
	}
	reading, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	words, limit := store.SearchWords(search.Words), cmp.Or(max(search.Limit, 0), defaultLimit)
	found := api.SearchResult{Sessions: []api.FoundSession{}}
	// Each page is twice as large as the last, since the store has to skip all earlier rows to reach a page.
	for offset, page := 0, firstPage; ; offset, page = offset+page, 2*page {
		sessions, _, err := s.store.Sessions(ctx, store.SessionFilter{
			Agent: strings.ToLower(search.Agent), Archived: search.Archived, Earlier: search.Earlier, Limit: page, Offset: offset,
		})
		if err != nil {
			return found, err
		}
		for _, session := range sessions {
			if search.Chats && startedAutomatically(session.Key) {
				continue
			}
			match := api.FoundSession{Session: maskSession(s.Secrets, session)}
			if !store.HasWords(session.Settings.Label+"\n"+session.Title+"\n"+work.NameOf(session.Key), words) {
				if match.Passage, err = s.store.FindWords(reading, session, words); errors.Is(err, context.DeadlineExceeded) {
					found.Partial = true
				} else if err != nil {
					return found, err
				}
				if match.Passage == nil {
					continue
				}
				match.Passage.Text = s.Secrets.MaskTruncated(match.Passage.Text)
			}
			if found.More = len(found.Sessions) == limit; found.More {
				return found, nil
			}
			found.Sessions = append(found.Sessions, match)
		}
		if len(sessions) < page {
			return found, nil
		}
	}
}

func startedAutomatically(key string) bool {
	kind, _, _ := strings.Cut(work.NameOf(key), ":")
	return kind == "cron" || kind == "heartbeat" || kind == "hook" || work.IsSubagent(key)
}

// Recent returns one line for each of a session's latest messages.
func (s *Sessions) Recent(ctx context.Context, key string) (lines []string, err error) {
	const limit = 20
	session, err := s.store.Session(ctx, key)
	if err != nil {
		return nil, store.IgnoreNotFound(err)
	}
	entries, err := s.store.LiveEntries(ctx, session)
	messages := transcript.Messages(transcript.Mask(entries, s.Secrets))
	for _, m := range messages[max(len(messages)-limit, 0):] {
		text := m.Text()
		for _, call := range m.Calls() {
			text += " [calls " + call.Name + "]"
		}
		lines = append(lines, fmt.Sprintf("%s: %s", m.Role, texts.Line(text, 160)))
	}
	return lines, err
}
