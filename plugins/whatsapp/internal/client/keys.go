package client

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"go.mau.fi/whatsmeow/store"
	"go.mau.fi/whatsmeow/store/sqlstore"
	_ "modernc.org/sqlite" // the driver

	"chela/internal/base/oslock"
)

const keysFile = "device.db"

var errInUse = errors.New("another chela process is connected to this WhatsApp account")

// keyStore is whatsmeow's database: the device's keys, its sessions, and the messages that are decrypted but not yet committed.
type keyStore struct {
	path   string
	db     *sql.DB
	device *store.Device // a new one, which is not on disk, if none is linked
	lids   store.LIDStore
	lock   *oslock.File
}

// lockKeys opens the keys for a connection. Two processes that used them at once would corrupt the Signal sessions.
func lockKeys(ctx context.Context, dir string) (*keyStore, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	lock, err := oslock.Open(filepath.Join(dir, "device.lock"))
	if err != nil {
		return nil, err
	}
	if free, err := lock.TryLock(keysFile); err != nil {
		return nil, errors.Join(err, lock.Close())
	} else if !free {
		return nil, errors.Join(errInUse, lock.Close())
	}
	keys, err := openKeys(ctx, dir)
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	keys.lock = lock
	return keys, nil
}

// openKeys opens or makes the database.
func openKeys(ctx context.Context, dir string) (*keyStore, error) {
	k := &keyStore{path: filepath.Join(dir, keysFile)}
	address := url.URL{
		Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(k.path), "/"),
		RawQuery: "_txlock=immediate&_pragma=busy_timeout(30000)&_pragma=foreign_keys(1)&_pragma=journal_mode(wal)&_pragma=synchronous(full)&_pragma=secure_delete(1)",
	}
	var err error
	if k.db, err = sql.Open("sqlite", address.String()); err != nil {
		return nil, err
	}
	container := sqlstore.NewWithDB(k.db, "sqlite", nil)
	k.lids = container.LIDMap
	if err = container.Upgrade(ctx); err == nil {
		k.device, err = container.GetFirstDevice(ctx)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s cannot be read: %w", k.path, err), k.db.Close())
	}
	return k, nil
}

// close closes the database, and with forget deletes it. Keys that a failure leaves behind here are refused at the next sign-in.
func (k *keyStore) close(forget bool) {
	_ = k.db.Close()
	if forget {
		for _, suffix := range []string{"", "-wal", "-shm"} {
			_ = os.Remove(k.path + suffix)
		}
	}
	if k.lock != nil {
		_ = k.lock.Close()
	}
}
