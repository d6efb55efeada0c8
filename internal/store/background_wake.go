package store

import (
	"context"
	"fmt"
	"slices"

	"chela/internal/base/texts"
	"chela/internal/core/llm"
	"chela/internal/core/work"
)

const (
	// maxWakes keeps a model that answers the end of each command with a new one from going on for ever.
	maxWakes = 20
	// maxEndsPerWake bounds the size of one wake's message.
	maxEndsPerWake = 8
)

// Woken is an input that the end of a background command has added to a session's queue.
type Woken struct {
	SessionKey string
	Seq        int64
}

// Wake queues an input for each idle session in which commands of this process have ended unseen. It commits the input
// together with the fact that they were told, so each end wakes once. A busy session is left alone, because its model
// may yet see the end for itself. compose writes the message.
func (b *Background) Wake(ctx context.Context, compose func([]BackgroundCommand) llm.Message) ([]Woken, error) {
	const due = isOpen + ` AND pending = 'wake' AND holder = ?
		AND NOT EXISTS (SELECT 1 FROM runs r INDEXED BY runs_active WHERE r.session_key = background_commands.session_key AND r.state != 'ended')
		AND NOT EXISTS (SELECT 1 FROM inputs i WHERE i.session_key = background_commands.session_key AND i.run_id IS NULL)`
	if found, err := backgroundCommands(b.store.shortRead(ctx), due+` LIMIT 1`, b.holder); len(found) == 0 {
		return nil, err
	}
	return writeResult(ctx, b.store, func(tx *tx) (woken []Woken, _ error) {
		for tx.err == nil {
			commands := tx.backgroundCommands(due, b.holder)
			if len(commands) == 0 {
				break
			}
			first := commands[0].Input
			others := slices.DeleteFunc(commands[1:], func(c BackgroundCommand) bool {
				return c.SessionKey != first.SessionKey || !c.Input.Joins(first)
			})
			commands = commands[:min(1+len(others), maxEndsPerWake)]
			if seq := tx.wake(commands, compose); seq > 0 {
				woken = append(woken, Woken{first.SessionKey, seq})
			}
		}
		return woken, nil
	})
}

// wake queues one input for commands that have the same authority and route, and returns its sequence number. If no
// turn may be started, it leaves notes instead and returns 0.
func (tx *tx) wake(commands []BackgroundCommand, compose func([]BackgroundCommand) llm.Message) (seq int64) {
	in := commands[0].Input
	wakes, err := value[int](tx.querier, `SELECT count(DISTINCT body ->> 'wakeId') FROM background_commands WHERE origin = ?`, in.Origin)
	tx.check(err)
	session := tx.ensureSession(in.SessionKey, "")
	switch {
	case in.NoLateReplies || session.Archived():
		for _, c := range commands {
			c.Pending = NothingPending
			tx.noteEnd(c)
			tx.saveBackground(c)
		}
		return 0
	case wakes >= maxWakes:
		tx.tellWithoutTurn(commands, fmt.Sprintf("One message has led to %d turns, so the agent waits for your next. These background commands have ended:", maxWakes))
		return 0
	}
	in.ID = fmt.Sprintf("wake-%s-%d", commands[0].ID, commands[0].StartedAt.Unix())
	in.Message, in.Headline = compose(commands), endedText("Background commands have ended:", commands)
	in.Message.Timestamp = now()
	for _, c := range commands {
		c.Pending, c.WakeID, c.Input.Origin = NothingPending, in.ID, in.Origin
		tx.saveBackground(c)
	}
	// The queue's limits do not apply, because the session is idle.
	return tx.insertInput(in, session.transcript, fromMillis(now()), false)
}

// endedText lists commands for the chat that the first was asked for in. Others who read there see no command lines.
func endedText(title string, commands []BackgroundCommand) string {
	return title + "\n" + texts.Fenced(DescribeCommands(commands, !commands[0].Input.Audience().OwnerInPublic()))
}

// tellWithoutTurn tells the model of commands' ends by notes. Each chat that asked gets one message, and a user who
// asked elsewhere gets a notice with their next message.
func (tx *tx) tellWithoutTurn(commands []BackgroundCommand, title string) {
	type reader struct {
		chat     work.Route
		audience work.Audience
	}
	byReader := map[reader][]BackgroundCommand{}
	for _, c := range commands {
		if c.Pending = NothingPending; c.Input.Route.Channel != "" {
			to := reader{c.Input.Route.Chat(), c.Input.Audience()}
			byReader[to] = append(byReader[to], c)
		} else if c.Input.From.Local {
			c.Pending, c.holder = PendingNotice, ""
		}
		tx.noteEnd(c)
		tx.saveBackground(c)
	}
	for to, told := range byReader {
		tx.enqueue("", "", work.Outgoing{Route: to.chat, Text: endedText(title, told)})
	}
}

const exitTitle = "chela stopped while these background commands were at work:"

// Recover ends the records of commands whose holder has died, and tells of them once. A process that stays running
// sets adopt. It then also takes over the wakes that were due, and wakes the sessions of the web app, which has no
// other way to show a message.
func (b *Background) Recover(ctx context.Context, adopt bool) error {
	_, orphans, err := b.Open(ctx)
	orphans = slices.DeleteFunc(orphans, func(c BackgroundCommand) bool { return c.Pending == PendingNotice })
	if len(orphans) == 0 {
		return err
	}
	if err := b.hold(); err != nil {
		return err
	}
	return b.store.write(ctx, func(tx *tx) error {
		var untold []BackgroundCommand
		for _, orphan := range orphans {
			for _, c := range tx.backgroundCommands(isOpen+` AND id = ? AND holder = ?`, orphan.ID, orphan.holder) {
				awaited := c.Pending != NothingPending
				wasRunning := c.end("was ended when chela stopped")
				if adopt && awaited && (!wasRunning || c.Input.From.Channel == "webchat" && c.Input.Route.Channel == "") {
					c.Pending, c.holder = PendingWake, b.holder
					tx.saveBackground(c)
				} else {
					untold = append(untold, c)
				}
			}
		}
		tx.tellWithoutTurn(untold, exitTitle)
		return nil
	})
}

// Leave ends the records of this process's commands and returns them, for a caller who tells the user itself. Of a
// process that just exits, the next Recover tells.
func (b *Background) Leave(ctx context.Context) (ended []BackgroundCommand, err error) {
	if own, _, err := b.Open(ctx); len(own) == 0 {
		return nil, err
	}
	return writeResult(ctx, b.store, func(tx *tx) ([]BackgroundCommand, error) {
		commands := tx.backgroundCommands(isOpen+` AND holder = ?`, b.holder)
		for i := range commands {
			commands[i].end("was ended when chela exited")
			tx.noteEnd(commands[i])
			tx.saveBackground(commands[i])
		}
		return commands, nil
	})
}

// TakeNotices returns the commands of a session whose end the user has not been told, and commits that they now are.
func (b *Background) TakeNotices(ctx context.Context, key string) ([]BackgroundCommand, error) {
	const untold = isOpen + ` AND pending = 'notice' AND session_key = ?`
	if found, err := backgroundCommands(b.store.shortRead(ctx), untold, key); len(found) == 0 {
		return nil, err
	}
	return writeResult(ctx, b.store, func(tx *tx) ([]BackgroundCommand, error) {
		commands := tx.backgroundCommands(untold, key)
		for _, c := range commands {
			c.Pending = NothingPending
			tx.saveBackground(c)
		}
		return commands, nil
	})
}
