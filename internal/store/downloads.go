package store

import (
	"context"
	"encoding/json"
	"fmt"

	"chela/internal/core/work"
)

// Download is a chat message that has been acknowledged but is not an input yet. It becomes one when its
// files, and those of the earlier messages in its chat, have been fetched.
type Download struct {
	InputID, SessionKey string
	Chat                work.Route
	Message             json.RawMessage
}

// AddDownload queues a message behind the others of its chat, or returns ErrQueueFull if limit are waiting.
// Adding the same message again changes nothing.
func (s *Store) AddDownload(ctx context.Context, d Download, limit int) error {
	return s.write(ctx, func(tx *tx) error {
		var waiting int
		if err := tx.row(`SELECT count(*) FROM downloads WHERE chat = ? AND id != ?`, asJSON{d.Chat}, d.InputID).scan(&waiting); err != nil {
			return err
		} else if waiting >= limit {
			return fmt.Errorf("%w (%d), so this one was not accepted; send it again later, or /stop", ErrQueueFull, waiting)
		}
		tx.exec(`INSERT OR IGNORE INTO downloads (id, chat, session_key, created_at, body) VALUES (?, ?, ?, ?, ?)`,
			d.InputID, asJSON{d.Chat}, d.SessionKey, now(), string(d.Message))
		return nil
	})
}

func (s *Store) findDownload(ctx context.Context, where string, arg any) (d Download, err error) {
	err = s.reader(ctx).row(`SELECT id, session_key, chat, body FROM downloads WHERE `+where+` ORDER BY n LIMIT 1`, arg).
		scan(&d.InputID, &d.SessionKey, asJSON{&d.Chat}, asJSON{&d.Message})
	return d, err
}

// NextDownload returns the first message that waits in a chat, or ErrNotFound.
func (s *Store) NextDownload(ctx context.Context, chat work.Route) (Download, error) {
	return s.findDownload(ctx, `chat = ?`, asJSON{chat})
}

// Download returns the waiting message that will become the input with this id, or ErrNotFound.
func (s *Store) Download(ctx context.Context, inputID string) (Download, error) {
	return s.findDownload(ctx, `id = ?`, inputID)
}

// DownloadChats lists the chats of an account in which messages wait.
func (s *Store) DownloadChats(ctx context.Context, channel, account string) ([]work.Route, error) {
	return listJSON[work.Route](s.reader(ctx), `SELECT DISTINCT chat FROM downloads WHERE chat ->> 'channel' = ? AND chat ->> 'account' = ?`, channel, account)
}

// ReplaceDownload gives a waiting message another body, and keeps its place.
func (s *Store) ReplaceDownload(ctx context.Context, inputID string, message json.RawMessage) error {
	return s.exec(ctx, `UPDATE downloads SET body = ? WHERE id = ?`, string(message), inputID)
}

// RemoveDownload erases a waiting message, because it has become an input or has been given up.
func (s *Store) RemoveDownload(ctx context.Context, inputID string) error {
	return s.write(ctx, func(tx *tx) error {
		tx.erase(inputID, `DELETE FROM downloads WHERE id = ?`)
		return nil
	})
}

// WithdrawDownloads erases the messages that wait for a session, and returns their input ids.
func (s *Store) WithdrawDownloads(ctx context.Context, sessionKey string) ([]string, error) {
	ids, err := list[string](s.reader(ctx), `SELECT id FROM downloads WHERE session_key = ?`, sessionKey)
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	return ids, s.write(ctx, func(tx *tx) error {
		tx.erase(sessionKey,
			`INSERT OR IGNORE INTO asides (key, session_key, kind, at, line) SELECT 'withdrawn:' || id, session_key, 'chat', created_at, '' FROM downloads WHERE session_key = ?`,
			`DELETE FROM downloads WHERE session_key = ?`)
		return nil
	})
}

// WasWithdrawn reports whether WithdrawDownloads has erased a message, so that it can be ignored if the
// platform delivers it again.
func (s *Store) WasWithdrawn(ctx context.Context, inputID string) (bool, error) {
	return value[bool](s.reader(ctx), `SELECT count(*) > 0 FROM asides WHERE key = ?`, "withdrawn:"+inputID)
}
