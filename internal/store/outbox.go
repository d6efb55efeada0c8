package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"chela/internal/core/reply"
	"chela/internal/core/work"
)

// The states of a Delivery.
const (
	DeliveryPending = "pending"
	DeliverySent    = "sent"
	DeliveryFailed  = "failed"
)

// Delivery is a message in the outbox.
type Delivery struct {
	ID        int64         `json:"id"`
	RunID     string        `json:"runId,omitempty"`
	State     string        `json:"state"`
	CreatedAt time.Time     `json:"createdAt"`
	Attempts  int           `json:"attempts"`
	NextAt    time.Time     `json:"nextAt,omitzero"`
	Error     string        `json:"error,omitempty"`
	Message   work.Outgoing `json:"message"`

	Parts     json.RawMessage `json:"-"`
	SentParts int             `json:"sentParts"`
}

// NoteKey is the key of the PendingNote that reports this delivery's failure.
func (d Delivery) NoteKey() string {
	return fmt.Sprint("undelivered:", d.ID, ":", d.CreatedAt.UnixMilli())
}

func listDeliveries(q querier, where string, args ...any) ([]Delivery, error) {
	query := `SELECT n, run_id, state, created_at, attempts, next_at, error, sent_parts, body, parts FROM outbox ` + where
	return collect(q, query, args, func(d *Delivery) []any {
		return []any{&d.ID, &d.RunID, &d.State, asTime{&d.CreatedAt}, &d.Attempts, asTime{&d.NextAt}, &d.Error, &d.SentParts, asJSON{&d.Message}, asJSON{&d.Parts}}
	})
}

// Enqueue adds a message to the outbox, behind the others for its chat, and returns its id. If the key has
// been used before, it adds nothing and returns the earlier id. key and runID may be empty.
func (s *Store) Enqueue(ctx context.Context, key, runID string, out work.Outgoing) (int64, error) {
	return writeResult(ctx, s, func(tx *tx) (int64, error) { return tx.enqueue(key, runID, out), nil })
}

func (tx *tx) enqueue(key, runID string, out work.Outgoing) (id int64) {
	tx.outboxChanged()
	if reply := out.Reply; reply != nil {
		if reply.Owner {
			out.NoteTo = reply.SessionKey
		}
		if reply.Attached != nil {
			out.Files = reply.Attached.Files
			tx.noteUnattached(runID, *reply)
		}
	}
	tx.check(tx.row(`INSERT INTO outbox (key, run_id, chat, digest, state, created_at, body) VALUES (?, ?, ?, ?, 'pending', ?, ?)
			ON CONFLICT (key) DO UPDATE SET key = key RETURNING n`,
		sql.NullString{String: key, Valid: key != ""}, runID, asJSON{out.Route.Chat()}, digest(out.Text), now(), asJSON{out}).scan(&id))
	return id
}

// noteUnattached leaves a note that tells the model which files of its reply could not be attached.
func (tx *tx) noteUnattached(runID string, reply work.ReplyInfo) {
	const most = 10
	if failures := reply.Attached.Failures; len(failures) > 0 {
		line := fmt.Sprintf("[Not every file of your last reply was sent: %s]", strings.Join(failures[:min(len(failures), most)], " "))
		tx.addNote(PendingNote{Key: "unattached:" + runID, SessionKey: reply.SessionKey, Kind: NoteKind(reply.SessionKey, reply.Owner), Line: line}, NoteNews, keptNews)
	}
}

// digest is the same for texts that a person would read as the same.
func digest(text string) string {
	return newSnapshot(strings.Join(strings.Fields(reply.Shown(text)), " ")).hash
}

// enqueueEnding puts a run's reply or error in the outbox, unless the run has already sent the same text to
// that chat.
func (tx *tx) enqueueEnding(in work.Input, outcome work.Outcome) {
	const sent = `SELECT 1 FROM outbox WHERE run_id = ? AND chat = ? AND digest = ? AND state != 'failed'`
	out, ok := in.Outgoing(outcome)
	if ok && (outcome.Reply == "" || !tx.exists(sent, outcome.RunID, asJSON{out.Route.Chat()}, digest(outcome.Reply))) {
		tx.enqueue("", outcome.RunID, out)
	}
}

// OutboxChanged returns a channel that is signalled when this process has committed something to be sent.
func (s *Store) OutboxChanged() <-chan struct{} { return s.writer.outbox }

// TryLockOutbox takes the lock that a process must hold to send. It is held until the store closes.
func (s *Store) TryLockOutbox(ctx context.Context) (bool, error) {
	if err := ctx.Err(); err != nil {
		return false, err
	}
	return s.locks.TryLock("outbox")
}

// OutboxChats lists the chats that have a pending delivery or a preview.
func (s *Store) OutboxChats(ctx context.Context) ([]work.Route, error) {
	return listJSON[work.Route](s.reader(ctx),
		`SELECT chat FROM outbox INDEXED BY outbox_open WHERE state != 'sent' AND state = 'pending' UNION SELECT chat FROM previews`)
}

// NextDelivery returns a chat's oldest pending delivery, or ErrNotFound.
func (s *Store) NextDelivery(ctx context.Context, chat work.Route) (Delivery, error) {
	return firstOf(listDeliveries(s.reader(ctx), `WHERE state != 'sent' AND state = 'pending' AND chat = ? ORDER BY n LIMIT 1`, asJSON{chat}))
}

// Delivery returns the delivery with this id. Once a delivery has been sent, only the route of its message is
// kept.
func (s *Store) Delivery(ctx context.Context, id int64) (Delivery, error) {
	return firstOf(listDeliveries(s.reader(ctx), `WHERE n = ?`, id))
}

// RunDeliveries returns the messages that a run put in the outbox, in order.
func (s *Store) RunDeliveries(ctx context.Context, runID string) ([]Delivery, error) {
	return listDeliveries(s.reader(ctx), `WHERE run_id = ? ORDER BY n`, runID)
}

// UnsentDeliveries returns the newest deliveries that are waiting or have failed.
func (s *Store) UnsentDeliveries(ctx context.Context, limit int) ([]Delivery, error) {
	return listDeliveries(s.reader(ctx), `INDEXED BY outbox_open WHERE state != 'sent' ORDER BY n DESC LIMIT ?`, limit)
}

// SaveDelivery commits a delivery's progress. usedPreview says that the run's preview was edited into the
// first part, and so no longer needs removing. It returns ErrNotFound if the delivery has been erased with its
// session.
func (s *Store) SaveDelivery(ctx context.Context, d Delivery, usedPreview bool) error {
	if d.State == DeliverySent {
		d.Message, d.Parts = work.Outgoing{Route: d.Message.Route}, nil
	}
	return s.write(ctx, func(tx *tx) error {
		if usedPreview {
			tx.exec(`DELETE FROM previews WHERE run_id = ?`, d.RunID)
		}
		return tx.saveDelivery(d)
	})
}

func (tx *tx) saveDelivery(d Delivery) error {
	return tx.row(`UPDATE outbox SET chat = ?, state = ?, attempts = ?, next_at = ?, error = ?, sent_parts = ?, body = ?, parts = ? WHERE n = ? RETURNING n`,
		asJSON{d.Message.Route.Chat()}, d.State, d.Attempts, max(d.NextAt.UnixMilli(), 0), d.Error, d.SentParts, asJSON{d.Message},
		sql.NullString{String: string(d.Parts), Valid: d.Parts != nil}, d.ID).scan(new(int64))
}

// RedirectDelivery is SaveDelivery for a delivery that has been given another chat.
func (s *Store) RedirectDelivery(ctx context.Context, d Delivery) error {
	return s.write(ctx, func(tx *tx) error {
		tx.outboxChanged()
		return tx.saveDelivery(d)
	})
}

// FailDelivery marks a delivery as failed, and commits the notifications that report this to the chat and the
// model.
func (s *Store) FailDelivery(ctx context.Context, d Delivery, n Notifications) error {
	d.State = DeliveryFailed
	return s.write(ctx, func(tx *tx) error {
		tx.check(tx.saveDelivery(d))
		tx.addNotifications(n)
		return nil
	})
}

// ForgetFailureNote removes the note about a failed delivery, for when the model has been told of it in
// another way.
func (s *Store) ForgetFailureNote(ctx context.Context, d Delivery) error {
	return s.exec(ctx, `DELETE FROM asides WHERE key = ?`, d.NoteKey())
}

// RunInput returns the input that started a run, without its message, or ErrNotFound.
func (s *Store) RunInput(ctx context.Context, runID string) (in work.Input, err error) {
	err = s.reader(ctx).row(`SELECT json_remove(input, '$.message') FROM runs WHERE id = ?`, runID).scan(asJSON{&in})
	return in, err
}

// eraseDeliveries erases a session's unsent deliveries and the copies of their files.
func (s *Store) eraseDeliveries(tx *tx, sessionKey string) {
	s.eraseUnsent(tx, `(body ->> '$.reply.sessionKey' = ?1 OR run_id IN (SELECT id FROM runs WHERE session_key = ?1))`, sessionKey)
}

// eraseUnsent does so for the deliveries that meet an SQL condition, which takes arg.
func (s *Store) eraseUnsent(tx *tx, condition string, arg any) {
	unsent := `INDEXED BY outbox_open WHERE state != 'sent' AND ` + condition
	all, err := listDeliveries(tx.querier, unsent, arg)
	if tx.check(err); len(all) == 0 {
		return
	}
	for _, d := range all {
		tx.afterCommit = append(tx.afterCommit, func() { s.RemoveAttachments(d.Message.Files...) })
	}
	tx.erase(arg, `DELETE FROM outbox `+unsent)
}

// RetryDelivery makes a failed delivery pending again. Sending continues with the first part that was not
// sent.
func (s *Store) RetryDelivery(ctx context.Context, id int64) error {
	return s.write(ctx, func(tx *tx) error {
		tx.outboxChanged()
		return tx.row(`UPDATE outbox SET state = 'pending', created_at = ?, attempts = 0, next_at = 0, error = ''
			WHERE n = ? AND state = 'failed' RETURNING n`, now(), id).scan(&id)
	})
}

// Preview is a message that shows a run's reply while it is being written.
type Preview struct {
	RunID, MessageID string
	RunEnded         bool
}

// Previews returns the previews in a chat.
func (s *Store) Previews(ctx context.Context, chat work.Route) ([]Preview, error) {
	const query = `SELECT run_id, message_id, NOT EXISTS (SELECT 1 FROM runs WHERE id = run_id AND state != 'ended') FROM previews WHERE chat = ?`
	return collect(s.reader(ctx), query, []any{asJSON{chat}}, func(p *Preview) []any { return []any{&p.RunID, &p.MessageID, &p.RunEnded} })
}

// SetPreview records the id of a run's preview message. An empty messageID records that it has none.
func (s *Store) SetPreview(ctx context.Context, runID string, chat work.Route, messageID string) error {
	if messageID == "" {
		return s.exec(ctx, `DELETE FROM previews WHERE run_id = ?`, runID)
	}
	return s.exec(ctx, `INSERT OR REPLACE INTO previews VALUES (?, ?, ?)`, runID, asJSON{chat}, messageID)
}

// HasDelivery reports whether a message with this key has been put in the outbox.
func (s *Store) HasDelivery(ctx context.Context, key string) (bool, error) {
	return value[bool](s.reader(ctx), `SELECT count(*) > 0 FROM outbox WHERE key = ?`, key)
}
