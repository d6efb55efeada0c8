package adapter

import (
	"context"
	"database/sql"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"go.mau.fi/util/dbutil"
	"maunium.net/go/mautrix/id"

	"chela/internal/chat/channelplugin/keydb"
	"chela/internal/core/work"
)

//go:embed schema.sql
var schema string

const (
	keepMessages = 30 * 24 * time.Hour

	// The names of facts.
	syncToken   = "sync token"
	signingKeys = "cross-signing keys"
	aliasPrefix = "alias "
)

// store is one user's database. mautrix keeps the encryption keys in it too.
type store struct{ *dbutil.Database }

func openStore(ctx context.Context, dir string, user id.UserID) (store, error) {
	path := filepath.Join(dir, "user-"+digest(user.String())+".db")
	raw, err := keydb.Open(path)
	if err != nil {
		return store{}, err
	}
	db, err := dbutil.NewWithDB(raw, "sqlite3")
	if err == nil {
		err = db.DoTxn(ctx, nil, func(ctx context.Context) error { return store{db}.exec(ctx, schema) })
	}
	if err != nil {
		return store{}, errors.Join(fmt.Errorf("%s cannot be opened: %w", path, err), raw.Close())
	}
	return store{db}, nil
}

func (s store) exec(ctx context.Context, query string, args ...any) error {
	_, err := s.Exec(ctx, query, args...)
	return err
}

// one returns the single value that a query selects, or the zero value if there is no row.
func one[T any](ctx context.Context, s store, query string, args ...any) (value T, err error) {
	if err = s.QueryRow(ctx, query, args...).Scan(&value); errors.Is(err, sql.ErrNoRows) {
		err = nil
	}
	return value, err
}

// all returns a value for each row of a query. fields lists where a row's columns go.
func all[T any](ctx context.Context, s store, fields func(*T) []any, query string, args ...any) ([]T, error) {
	return dbutil.ConvertRowFn[T](func(row dbutil.Scannable) (value T, err error) {
		err = row.Scan(fields(&value)...)
		return value, err
	}).NewRowIter(s.Query(ctx, query, args...)).AsList()
}

func (s store) roomIDs(ctx context.Context, query string, args ...any) ([]id.RoomID, error) {
	return all(ctx, s, func(room *id.RoomID) []any { return []any{room} }, query, args...)
}

func (s store) fact(ctx context.Context, name string) (string, error) {
	return one[string](ctx, s, `SELECT value FROM facts WHERE name = ?`, name)
}

func (s store) setFact(ctx context.Context, name, value string) error {
	return s.exec(ctx, `INSERT OR REPLACE INTO facts VALUES (?, ?)`, name, value)
}

// setRoom changes one column of a room's row, which it makes if need be.
func (s store) setRoom(ctx context.Context, room id.RoomID, column string, value any) error {
	return s.exec(ctx, fmt.Sprintf(`INSERT INTO rooms (id, %[1]s) VALUES (?1, ?2) ON CONFLICT DO UPDATE SET %[1]s = ?2 WHERE %[1]s != ?2`, column), room, value)
}

func (s store) isJoined(ctx context.Context, room id.RoomID) (bool, error) {
	return one[bool](ctx, s, `SELECT joined FROM rooms WHERE id = ?`, room)
}

// finishBatch moves the sync token, in the same commit that notes the rooms which the batch showed.
func (s store) finishBatch(ctx context.Context, token string, joined []id.RoomID) error {
	return s.DoTxn(ctx, nil, func(ctx context.Context) error {
		for _, room := range joined {
			if err := s.setRoom(ctx, room, "joined", true); err != nil {
				return err
			}
		}
		if err := s.exec(ctx, `DELETE FROM messages WHERE stored < ?`, time.Now().Add(-keepMessages).UnixMilli()); err != nil {
			return err
		}
		return s.setFact(ctx, syncToken, token)
	})
}

// useDirectRoom makes a room the first choice for writing to a person, and notes the messages that are in it.
func (s store) useDirectRoom(ctx context.Context, room id.RoomID, peer id.UserID, messages ...id.EventID) error {
	return s.DoTxn(ctx, nil, func(ctx context.Context) error {
		for _, message := range messages {
			if err := s.addMessage(ctx, room, message, nil); err != nil {
				return err
			}
		}
		return s.exec(ctx, `INSERT INTO rooms (id, peer, used) VALUES (?1, ?2, (SELECT coalesce(max(used), 0) + 1 FROM rooms))
			ON CONFLICT DO UPDATE SET peer = ?2, used = excluded.used`, room, peer)
	})
}

func (s store) addMessage(ctx context.Context, room id.RoomID, message id.EventID, buttons []work.Button) error {
	data, err := json.Marshal(buttons)
	if err != nil || message == "" {
		return err
	}
	// A message keeps its room and its buttons, whoever names it later as the root of a thread.
	return s.exec(ctx, `INSERT INTO messages VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET stored = ?4, buttons = iif(?3 = 'null', buttons, ?3)`,
		message, room, string(data), time.Now().UnixMilli())
}

// roomOf returns the room that a message was noted in, or "".
func (s store) roomOf(ctx context.Context, message string) (id.RoomID, error) {
	return one[id.RoomID](ctx, s, `SELECT room FROM messages WHERE id = ?`, message)
}

func (s store) buttons(ctx context.Context, room id.RoomID, message id.EventID) (buttons []work.Button, err error) {
	data, err := one[string](ctx, s, `SELECT buttons FROM messages WHERE id = ? AND room = ?`, message, room)
	if err == nil && data != "" {
		err = json.Unmarshal([]byte(data), &buttons)
	}
	return buttons, err
}
