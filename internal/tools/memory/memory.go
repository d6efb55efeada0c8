// Package memory searches an agent's notes and past conversations. The notes are plain files, and the conversations
// are in the store. The search index can be deleted at any time, because it is rebuilt from them.
package memory

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"chela/internal/base/secret"
	"chela/internal/config"
	"chela/internal/core/transcript"
	"chela/internal/core/work"
	"chela/internal/store"
	"chela/internal/tools/toolkit"
)

// The bodies of text that can be searched.
const (
	corpusNotes    = "memory"
	corpusSessions = "sessions"
	corpusAll      = "all"
)

// Store is the part of the database that holds the conversations to be searched.
type Store interface {
	ChangesSince(ctx context.Context, since store.ChangeCursor) (store.Changes, error)
	Session(ctx context.Context, key string) (store.Session, error)
	Transcript(ctx context.Context, id string) (store.Session, error)
	Entries(ctx context.Context, session store.Session, from, to int64) ([]transcript.Entry, error)
}

// Service is the memory of every agent. It is safe for concurrent use, by several processes too.
type Service struct {
	state, dir    string
	conversations Store
	secrets       *secret.Set
	embedTimeout  time.Duration // the time limit for one request to an embeddings endpoint
	patience      time.Duration // the time limit for indexing in a turn

	mu         sync.Mutex
	lastStamps *stampCache // the file stamps of the notes index that was used last

	folders folderCache
	backlog backlog
	local   localModel
	vectors vectorCaches
	indexer indexer
}

// New makes a service that keeps its index under stateDir. It touches nothing until it is used.
func New(stateDir string, conversations Store, secrets *secret.Set) *Service {
	return &Service{state: stateDir, dir: filepath.Join(stateDir, "memory-index"), conversations: conversations, secrets: secrets,
		embedTimeout: 15 * time.Second, patience: turnPatience}
}

// Close drops what the service remembers and stops its watching of folders and its indexing.
func (s *Service) Close() error {
	s.backlog.stop()
	s.indexer.stop()
	s.local.close()
	s.vectors.clear()
	s.swapStamps(nil)
	s.folders.close()
	return nil
}

// Scope says who is asking, and so what they may find.
type Scope struct {
	Config     *config.Config
	Agent      config.Agent
	Workspace  string
	SessionKey string // of the run that asks, or "" if a person does
	// Private means the owner in a direct chat, who finds the notes and all of the agent's conversations.
	Private bool
	// Audience matters only if Private is false. The owner in a group's session then finds the conversations of that
	// session. A guest, and a run whose reply goes to other people, finds nothing.
	Audience work.Audience
}

// checkAccess returns an error if the caller may not use a corpus.
func (scope Scope) checkAccess(corpus string) error {
	sources := scope.Agent.MemorySearch.Sources
	switch {
	case len(sources) > 0 && !slices.Contains(sources, corpus):
		return fmt.Errorf("the corpus %q is not among memory.search.sources in the config", corpus)
	case !scope.Private && !scope.Audience.CanRead(work.Mixed):
		return errors.New("memory is only for the owner")
	case corpus == corpusNotes && !scope.Private:
		return errors.New("the notes are private to the owner's direct chat; only this session's own conversations can be used here")
	}
	return nil
}

func (scope Scope) canAccess(sessionKey string) bool {
	return work.AgentOf(sessionKey) == scope.Agent.ID && (scope.Private || sessionKey == scope.SessionKey)
}

// corpus is one body of text and its index.
type corpus struct {
	name string
	file string
	// sync brings the index up to date, and names what it had to leave out.
	sync     func(context.Context, *index) (problems []string, err error)
	embedded bool // its text may go to an embeddings endpoint
}

// corpora returns the corpora that a search for wanted covers.
func (s *Service) corpora(scope Scope, wanted string) ([]corpus, error) {
	notes := corpus{
		name: corpusNotes, embedded: true,
		file: filepath.Join(s.dir, "notes-"+toolkit.Fingerprint(filepath.Clean(scope.Workspace))+".db"),
		sync: func(ctx context.Context, ix *index) ([]string, error) { return s.syncNotes(ctx, ix, scope.Workspace) },
	}
	sessions := s.sessionsOf(scope.Agent.ID)
	sessions.embedded = slices.Contains(scope.Agent.MemorySearch.Sources, corpusSessions)

	var chosen []corpus
	var refusal error
	for _, c := range []corpus{notes, sessions} {
		if wanted != "" && wanted != corpusAll && wanted != c.name {
			continue
		}
		if err := scope.checkAccess(c.name); err != nil {
			refusal = err
		} else {
			chosen = append(chosen, c)
		}
	}
	if chosen == nil {
		return nil, refusal
	}
	return chosen, nil
}

func (s *Service) sessionsOf(agent string) corpus {
	return corpus{
		name: corpusSessions, file: filepath.Join(s.dir, "sessions-"+agent+".db"),
		sync: func(ctx context.Context, ix *index) ([]string, error) { return nil, s.syncSessions(ctx, ix, agent) },
	}
}

// Forget erases a deleted session from the index at once. Without it, the next search does.
func (s *Service) Forget(ctx context.Context, sessionKey string) error {
	file := s.sessionsOf(work.AgentOf(sessionKey)).file
	if _, err := os.Stat(file); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return withIndex(ctx, file, func(ix *index) error {
		for _, name := range column[string](ix, `SELECT name FROM sources WHERE session = ?`, sessionKey) {
			ix.remove(name)
		}
		ix.setMeta(cursorKey, "")
		return nil
	})
}
