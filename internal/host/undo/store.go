// Package undo records what each turn does to files, and puts it back on request.
//
// It looks at the files just before and just after each tool call, so that what others change between calls is not
// counted to the turn. For a file tool it looks at the paths that the call names. For a command it compares whole
// folders with their listings from the last scan. Contents are kept by their hash, in a database of their own.
package undo

import (
	"context"
	"database/sql"
	_ "embed" // the schema
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"chela/internal/base/fspath"
)

// Folder is the name of the store's folder in the state folder.
const Folder = "undo"

//go:embed schema.sql
var schema string

const (
	schemaVersion = 1
	lockTimeout   = 30 * time.Second
	// idleTimeout is how long the listings and the watches stay in memory after their last use.
	idleTimeout = 15 * time.Minute
)

// Limits bound the disk space that the store uses.
type Limits struct{ DiskBytes, FileBytes int64 }

// Rules are what the store obeys when it works for one turn.
type Rules struct {
	Limits
	// Hidden reports whether a real path is hidden from the agent. Such a path is never copied, shown or restored.
	Hidden func(path string) bool
}

// RulesFor returns the rules for a turn that is no longer running. For a call that a crash cut off, reached lists the
// folders and paths that it could change. For an undo or a diff it is nil.
type RulesFor func(turn Turn, reached []string) Rules

// Store is the record of all turns. It is safe for concurrent use, by several processes too.
type Store struct {
	state    string
	rulesFor RulesFor
	budget   budget

	busy  chan struct{} // holds a value while a transaction runs, and guards the fields below
	trees map[string]*tree
	idle  *time.Timer
}

// budget bounds how long a scan may hold up a turn.
type budget struct {
	entries int           // files and folders in one tree
	walk    time.Duration // for reading their metadata
	copying time.Duration // for copying new and changed files
	backlog time.Duration // once in a turn, for copying what earlier scans had no time for
}

// New makes a store in the state folder. It touches nothing until it is used.
func New(stateDir string, rulesFor RulesFor) *Store {
	return &Store{
		state: stateDir, rulesFor: rulesFor, busy: make(chan struct{}, 1), trees: map[string]*tree{},
		budget: budget{entries: 200_000, walk: 5 * time.Second, copying: 10 * time.Second, backlog: 2 * time.Second},
	}
}

// Close frees what the store holds in memory. It can still be used afterwards.
func (s *Store) Close() {
	s.busy <- struct{}{}
	defer func() { <-s.busy }()
	if s.idle != nil {
		s.idle.Stop()
	}
	s.dropTrees()
}

func (s *Store) dropTrees() {
	for _, t := range s.trees {
		t.watcher.Close()
	}
	clear(s.trees)
}

func (s *Store) path(names ...string) string {
	return filepath.Join(append([]string{s.state, Folder}, names...)...)
}

func (s *Store) exists() bool { return fspath.Exists(s.path("undo.db")) }

// transact runs use in a transaction, holding a lock that excludes all other processes.
func (s *Store) transact(ctx context.Context, use func(*tx) error) error {
	wait, cancel := context.WithTimeoutCause(ctx, lockTimeout, errors.New("the record for undo is in use by another turn; try again"))
	defer cancel()
	select {
	case s.busy <- struct{}{}:
		defer func() { <-s.busy }()
	case <-wait.Done():
		return context.Cause(wait)
	}
	if err := os.MkdirAll(s.path("calls"), 0o700); err != nil {
		return err
	}
	lock := flock.New(s.path("undo.lock"))
	defer lock.Close()
	if _, err := lock.TryLockContext(wait, 2*time.Millisecond); wait.Err() != nil {
		return context.Cause(wait)
	} else if err != nil {
		return err
	}
	err := s.transactLocked(ctx, use)
	if err != nil {
		s.dropTrees() // they may be ahead of the database
	}
	if e, ok := errors.AsType[*sqlite.Error](err); ok && (e.Code()&0xff == codes.SQLITE_CORRUPT || e.Code()&0xff == codes.SQLITE_NOTADB) {
		return errors.Join(fmt.Errorf("the record for undo was damaged, and starts afresh: %w", err), s.discard())
	}
	if s.idle != nil {
		s.idle.Stop()
	}
	if len(s.trees) > 0 {
		s.idle = time.AfterFunc(idleTimeout, s.Close)
	}
	return err
}

// discard deletes the database, if there is one.
func (s *Store) discard() error {
	return errors.Join(os.RemoveAll(s.path("undo.db-journal")), os.RemoveAll(s.path("undo.db")))
}

func (s *Store) transactLocked(ctx context.Context, use func(*tx) error) error {
	key, err := s.loadKey()
	if err != nil {
		return err
	}
	file := s.path("undo.db")
	made, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE, 0o600) // so that SQLite does not choose the mode
	if err != nil {
		return err
	}
	_ = made.Close()
	// The journal makes a transaction atomic when the process is killed. Waiting for the disk as well would slow down
	// every tool call, so a power cut may lose the record. Contents are checked against their hashes before use.
	pragmas := url.Values{"_pragma": {"synchronous(OFF)", "foreign_keys(ON)", "secure_delete(FAST)"}}
	uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(file), "/"), RawQuery: pragmas.Encode()}
	db, err := sql.Open("sqlite", uri.String())
	if err != nil {
		return err
	}
	defer db.Close() // this rolls back a transaction that is still open
	db.SetMaxOpenConns(1)
	t := &tx{Store: s, ctx: ctx, db: db, key: key, statements: map[string]*sql.Stmt{}, realFolder: fspath.Resolved(s.path()), cutOff: map[string]int64{}}
	defer t.close()
	switch version := t.number(`PRAGMA user_version`); {
	case t.err != nil:
		return t.err
	case version == 0:
		_, t.err = db.Exec(schema)
	case version != schemaVersion:
		return fmt.Errorf("%s was written by a newer chela", file)
	}
	t.exec(`BEGIN`)
	if err := use(t); t.err == nil && err != nil {
		return err
	}
	t.exec(`COMMIT`)
	return t.err
}
