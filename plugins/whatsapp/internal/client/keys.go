package client

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"go.mau.fi/whatsmeow/store"
	"go.mau.fi/whatsmeow/store/sqlstore"

	"chela/internal/base/atomicfile"
	"chela/internal/chat/channel"
	"chela/internal/chat/channelplugin/keydb"
)

const (
	keysFile = "device.db"
	// signOutFile says why WhatsApp has signed the device out. WhatsApp says that only once, and a ban calls for more than a new link.
	signOutFile = "signed-out.txt"
)

// keyStore is whatsmeow's database: the device's keys, its sessions, and the messages that are decrypted but not yet committed.
type keyStore struct {
	db     *sql.DB
	device *store.Device // a new one, which is not on disk, if none is linked
	lids   store.LIDStore
	// sessions is held while a message is decrypted or sent. whatsmeow reads a Signal session, changes it and writes it back with no
	// lock, so a message that arrived during a send would undo the send's step of the ratchet, or have its own undone.
	sessions sync.Mutex
}

// openKeys opens or makes the database. chela sees to it that only one process has an account.
func openKeys(ctx context.Context, dir string) (*keyStore, error) {
	k, path := &keyStore{}, filepath.Join(dir, keysFile)
	var err error
	if k.db, err = keydb.Open(path); err != nil {
		return nil, err
	}
	container := sqlstore.NewWithDB(k.db, "sqlite", nil)
	k.lids = container.LIDMap
	if err = container.Upgrade(ctx); err == nil {
		k.device, err = container.GetFirstDevice(ctx)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s cannot be read: %w", path, err), k.db.Close())
	}
	k.device.EventBuffer = lockedBuffer{k.device.EventBuffer, &k.sessions}
	return k, nil
}

// lockedBuffer holds a lock during each decryption.
type lockedBuffer struct {
	store.EventBuffer
	lock *sync.Mutex
}

func (b lockedBuffer) DoDecryptionTxn(ctx context.Context, decrypt func(context.Context) error) error {
	b.lock.Lock()
	defer b.lock.Unlock()
	return b.EventBuffer.DoDecryptionTxn(ctx, decrypt)
}

// close closes the database. Each write was committed when it was made, so a failure here loses nothing.
func (k *keyStore) close() { _ = k.db.Close() }

// deleteKeys deletes the database, which must be closed.
func deleteKeys(dir string) error {
	path := filepath.Join(dir, keysFile)
	return errors.Join(os.RemoveAll(path+"-wal"), os.RemoveAll(path+"-shm"), os.RemoveAll(path))
}

// noteSignOut keeps the reason for a sign-out until forgetSignOut is called.
func noteSignOut(dir string, reason signedOut) error {
	return atomicfile.WritePrivate(filepath.Join(dir, signOutFile), []byte(reason))
}

func forgetSignOut(dir string) error { return os.RemoveAll(filepath.Join(dir, signOutFile)) }

// notLinked returns channel.ErrNotLinked, with the reason if there is one.
func notLinked(dir string) error {
	if reason, err := os.ReadFile(filepath.Join(dir, signOutFile)); err == nil {
		return signedOut(reason)
	}
	return channel.ErrNotLinked
}
