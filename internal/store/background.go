package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	"chela/internal/base/texts"
	"chela/internal/core/work"
)

// The states of a BackgroundCommand.
const (
	CommandRunning   = "running" // the command, or a process that it started, is still there
	CommandCompleted = "completed"
	CommandFailed    = "failed"
	CommandKilled    = "killed"
)

// Pending says what is still to be told about a background command.
type Pending string

// The values of Pending. They are stored in the database.
const (
	NothingPending Pending = ""
	PendingEnd     Pending = "end"    // its end will wake the session
	PendingWake    Pending = "wake"   // it has ended, and wakes the session as soon as that is idle
	PendingNotice  Pending = "notice" // chela's exit ended it, and the user is told with their next message
)

// BackgroundCommand is the record of a shell command that went on after the call that started it.
type BackgroundCommand struct {
	ID         string `json:"id"`
	SessionKey string `json:"sessionKey"`
	Command    string `json:"command"` // its start, on one line
	PID        int    `json:"pid"`
	State      string `json:"state"`
	// Status says in words how it is doing or how it ended, such as "exit code 3".
	Status    string    `json:"status"`
	ExitCode  *int      `json:"exitCode,omitempty"`
	Output    string    `json:"output,omitempty"` // the end of what it printed
	StartedAt time.Time `json:"startedAt"`
	EndedAt   time.Time `json:"endedAt,omitzero"`
	// Moved says that it was started in the foreground, and moved to the background because it took long.
	Moved   bool    `json:"moved,omitempty"`
	Pending Pending `json:"pending,omitempty"`
	// WakeID is the id of the input that told the session of its end.
	WakeID string `json:"wakeId,omitempty"`

	// Input has the authority, the options and the route of the run that started it.
	Input  work.Input `json:"-"`
	holder string
}

// Running reports whether any of the command's processes is left.
func (c BackgroundCommand) Running() bool { return c.State == CommandRunning }

// DescribeCommands returns a line for each command. The command lines themselves are left out unless private is set.
func DescribeCommands(commands []BackgroundCommand, private bool) string {
	lines := make([]string, len(commands))
	for i, c := range commands {
		if lines[i] = fmt.Sprintf("%s [%s]", c.ID, c.Status); private {
			lines[i] += " " + texts.Line(c.Command, 100)
		}
	}
	return strings.Join(lines, "\n")
}

// Background keeps the records of background commands. A command belongs to the process that started it, its holder.
// Any process may end a command's record, and the holder then ends the command.
type Background struct {
	store *Store
	// holder names this process's lock. The system frees it when the process dies, which shows that its commands are gone.
	holder string
}

// NewBackground returns the records as one process sees them. A process calls it once.
func NewBackground(s *Store) *Background {
	return &Background{store: s, holder: "background commands " + rand.Text()}
}

// isOpen is an SQL condition on a background command that somebody still has to act on. It matches a partial index.
const isOpen = `(state = 'running' OR pending != '')`

func backgroundCommands(q querier, where string, args ...any) ([]BackgroundCommand, error) {
	return collect(q, `SELECT body, input, holder FROM background_commands WHERE `+where, args,
		func(c *BackgroundCommand) []any { return []any{asJSON{c}, asJSON{&c.Input}, &c.holder} })
}

func (tx *tx) backgroundCommands(where string, args ...any) []BackgroundCommand {
	commands, err := backgroundCommands(tx.querier, where, args...)
	tx.check(err)
	slices.SortStableFunc(commands, func(a, b BackgroundCommand) int { return a.StartedAt.Compare(b.StartedAt) })
	return commands
}

func (tx *tx) saveBackground(c BackgroundCommand) {
	tx.exec(`UPDATE background_commands SET session_key = ?, holder = ?, state = ?, pending = ?, origin = ?, body = ?, input = ? WHERE id = ?`,
		c.SessionKey, c.holder, c.State, string(c.Pending), c.Input.Origin, asJSON{c}, asJSON{c.Input}, c.ID)
}

// hold takes this process's lock. Taking it again changes nothing.
func (b *Background) hold() error {
	_, err := b.store.locks.TryShare(b.holder)
	return err
}

// Add commits a command that the run runID has started. It returns ErrStale if that run has been ended in the meantime,
// as by /new.
func (b *Background) Add(ctx context.Context, runID string, c BackgroundCommand) error {
	if err := b.hold(); err != nil {
		return err
	}
	return b.store.write(ctx, func(tx *tx) error {
		if !tx.exists(`SELECT 1 FROM runs WHERE id = ? AND state = 'running'`, runID) {
			return ErrStale
		}
		c.holder = b.holder
		tx.exec(`INSERT INTO background_commands (id, started_at) VALUES (?, ?)`, c.ID, c.StartedAt.UnixMilli())
		tx.saveBackground(c)
		return nil
	})
}

// Exited commits how a command ended. If wake is set and the end was awaited, the session is now due to be woken. A
// record that has been ended already takes only the output.
func (b *Background) Exited(ctx context.Context, end BackgroundCommand, wake bool) error {
	return b.store.write(ctx, func(tx *tx) error {
		for _, c := range tx.backgroundCommands(`id = ?`, end.ID) {
			if c.Output = end.Output; c.Running() {
				c.State, c.Status, c.ExitCode, c.EndedAt = end.State, end.Status, end.ExitCode, end.EndedAt
			}
			if c.Pending == PendingEnd {
				if c.Pending = NothingPending; wake {
					c.Pending = PendingWake
				}
			}
			tx.saveBackground(c)
		}
		return nil
	})
}

// Seen commits that the model has been shown a command's end, so that it wakes nobody.
func (b *Background) Seen(ctx context.Context, id string) error {
	return b.store.write(ctx, func(tx *tx) error {
		for _, c := range tx.backgroundCommands(`id = ? AND pending IN ('end', 'wake')`, id) {
			c.Pending = NothingPending
			tx.saveBackground(c)
		}
		return nil
	})
}

// List returns the commands of a session, or of all if key is "", oldest first. It has all that run, and the latest
// 20 that have ended within a day.
func (b *Background) List(ctx context.Context, key string) ([]BackgroundCommand, error) {
	const ofSession = `?1 IN ('', session_key)`
	return backgroundCommands(b.store.reader(ctx), ofSession+` AND (`+isOpen+` OR id IN (
		SELECT id FROM background_commands WHERE `+ofSession+` AND unixepoch(body ->> 'endedAt') > unixepoch() - 86400
		ORDER BY unixepoch(body ->> 'endedAt', 'subsec') DESC LIMIT 20)) ORDER BY started_at, rowid`, key)
}

// KilledSince returns the commands of a session that were killed at a time or later.
func (b *Background) KilledSince(ctx context.Context, key string, since time.Time) ([]BackgroundCommand, error) {
	commands, err := backgroundCommands(b.store.reader(ctx), `session_key = ? AND state = 'killed' ORDER BY started_at`, key)
	return slices.DeleteFunc(commands, func(c BackgroundCommand) bool { return c.EndedAt.Before(since) }), err
}

// Find returns the command with an id, or ErrNotFound.
func (b *Background) Find(ctx context.Context, id string) (BackgroundCommand, error) {
	return firstOf(backgroundCommands(b.store.shortRead(ctx), `id = ?`, id))
}

// Open returns the commands that run or have something pending: those of this process, and those whose holder has died.
func (b *Background) Open(ctx context.Context) (own, orphans []BackgroundCommand, err error) {
	commands, err := backgroundCommands(b.store.shortRead(ctx), isOpen)
	for _, c := range commands {
		switch {
		case c.holder == b.holder:
			own = append(own, c)
		case c.holder == "" || !isHeld(b.store.locks, c.holder):
			orphans = append(orphans, c)
		}
	}
	return own, orphans, err
}

// Stop ends the records of the commands that which selects, and returns those that were running. None of them wakes
// its session, whose model is told with the next message.
func (b *Background) Stop(ctx context.Context, status string, which func(BackgroundCommand) bool) ([]BackgroundCommand, error) {
	if open, err := backgroundCommands(b.store.shortRead(ctx), isOpen); err != nil || !slices.ContainsFunc(open, which) {
		return nil, err
	}
	return writeResult(ctx, b.store, func(tx *tx) (stopped []BackgroundCommand, _ error) {
		for _, c := range tx.backgroundCommands(isOpen) {
			if !which(c) || c.Pending == PendingNotice {
				continue
			}
			if c.end(status) {
				stopped = append(stopped, c)
			}
			tx.noteEnd(c)
			tx.saveBackground(c)
		}
		return stopped, nil
	})
}

// end makes the record that of a command which was killed, and reports whether it was running.
func (c *BackgroundCommand) end(status string) (wasRunning bool) {
	if wasRunning = c.Running(); wasRunning {
		c.State, c.Status, c.ExitCode, c.EndedAt = CommandKilled, status, nil, time.Now()
	}
	c.Pending = NothingPending
	return wasRunning
}

// endNotePrefix begins the key of the note about a command's end.
const endNotePrefix = "background:"

// noteEnd tells the model of a command's end with the session's next message.
func (tx *tx) noteEnd(c BackgroundCommand) {
	kind, name := NoteChat, c.ID
	if c.Input.From.Owner {
		kind, name = NoteNews, fmt.Sprintf("%s (%q)", c.ID, texts.Line(c.Command, 100))
	}
	line := fmt.Sprintf("[Your background command %s is over: %s. Start it again only if the user wants that.]", name, c.Status)
	tx.addNote(PendingNote{Key: endNotePrefix + c.ID, SessionKey: c.SessionKey, Kind: kind, Line: line}, kind, keptEnds)
}

// endBackground ends the records of a session's commands, and leaves nothing pending. They are listed in the session
// listedIn from now on.
func (tx *tx) endBackground(key, listedIn, status string) {
	for _, c := range tx.backgroundCommands(isOpen+` AND ? IN ('', session_key)`, key) {
		c.end(status)
		c.SessionKey = cmp.Or(listedIn, c.SessionKey)
		tx.saveBackground(c)
	}
}

// HandOver gives the commands of the session at key to another session. Their ends then wake that one with the input to.
func (b *Background) HandOver(ctx context.Context, key string, to work.Input) error {
	return b.store.write(ctx, func(tx *tx) error {
		tx.handOver(key, to)
		return nil
	})
}

func (tx *tx) handOver(key string, to work.Input) []BackgroundCommand {
	commands := tx.backgroundCommands(isOpen+` AND session_key = ?`, key)
	for _, c := range commands {
		c.SessionKey, c.Input = to.SessionKey, to.ForWake()
		tx.saveBackground(c)
	}
	if source := tx.sessionOrZero(key).Untrusted; source != "" && len(commands) > 0 { // their text and output come with them
		tx.mark(tx.ensureSession(to.SessionKey, ""), source)
	}
	return commands
}
