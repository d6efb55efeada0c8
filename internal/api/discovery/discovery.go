// Package discovery keeps a state folder to one gateway, and tells commands where that gateway is.
//
// The file alone proves nothing, since kill -9 leaves it behind. It counts only while its writer
// holds a lock that dies with the process.
package discovery

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"chela/internal/base/oslock"
)

const (
	infoFile = "gateway.json"
	lockFile = "gateway.lock"

	// There are two locks so that a command's look never passes for a rival gateway.
	ownerLock   = "owner"
	servingLock = "serving"
)

// Info is how to reach a running gateway.
type Info struct {
	URL string `json:"url"`
	PID int    `json:"pid"`
	// Key admits whoever can read the file, for as long as this gateway runs.
	Key string `json:"key"`
}

// Lock is a state folder's right to a gateway.
type Lock struct {
	dir   string
	locks *oslock.File
}

// Claim makes this process the gateway of the state folder dir.
func Claim(dir string) (*Lock, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	locks, err := oslock.Open(filepath.Join(dir, lockFile))
	if err != nil {
		return nil, err
	}
	ok, err := locks.TryLock(ownerLock)
	if ok {
		return &Lock{dir: dir, locks: locks}, nil
	}
	_ = locks.Close()
	if err != nil {
		return nil, err
	}
	where := ""
	if info, _ := Find(dir); info != nil {
		where = fmt.Sprintf(" (process %d, at %s)", info.PID, info.URL)
	}
	return nil, fmt.Errorf("a gateway is already running for %s%s; stop it first, or give this one its own CHELA_STATE_DIR", dir, where)
}

// Announce lets commands find the gateway.
func (b *Lock) Announce(info Info) error {
	data, err := json.Marshal(info)
	if err != nil {
		return err
	}
	path := filepath.Join(b.dir, infoFile)
	_ = os.Remove(path) // a file that was left behind would pass its permissions on
	// Nobody reads it before the lock below is taken, or after a crash, so it need not wait for the disk.
	if err := os.WriteFile(path, data, 0o600); err != nil {
		return err
	}
	for range 5000 { // a command shares the lock for the instant of its look
		if ok, err := b.locks.TryLock(servingLock); ok || err != nil {
			return err
		}
		time.Sleep(time.Millisecond)
	}
	return fmt.Errorf("another process keeps %s locked; end it and start again", filepath.Join(b.dir, lockFile))
}

// Close gives the state folder up.
func (b *Lock) Close() error {
	_ = os.Remove(filepath.Join(b.dir, infoFile)) // harmless if it stays
	return b.locks.Close()
}

// Find returns the gateway that is running for the state folder dir, or nil. It creates nothing
// where no gateway has been.
func Find(dir string) (*Info, error) {
	path := filepath.Join(dir, infoFile)
	if _, err := os.Stat(path); err != nil {
		return nil, nil // a state folder that is unusable is for the store to report
	}
	locks, err := oslock.Open(filepath.Join(dir, lockFile))
	if err != nil {
		return nil, err
	}
	defer locks.Close()
	if free, err := locks.TryShare(servingLock); free || err != nil {
		return nil, err
	}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var info Info
	if err == nil {
		err = json.Unmarshal(data, &info)
	}
	if err != nil {
		return nil, fmt.Errorf("a gateway is running, but its address cannot be read from %s (%w); restart it", path, err)
	}
	return &info, nil
}
