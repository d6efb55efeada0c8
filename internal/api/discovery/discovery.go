// Package discovery allows one gateway for each state folder, and tells commands where that gateway is.
//
// The file with the address proves nothing by itself, since kill -9 leaves it behind. It is trusted only while its
// writer holds a lock, which the system frees when the process dies.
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

	// There are two locks so that a command which is checking for a gateway is never mistaken for a second gateway.
	ownerLock   = "owner"
	servingLock = "serving"
)

// Info is how to reach a running gateway.
type Info struct {
	URL string `json:"url"`
	PID int    `json:"pid"`
	// Key is a credential for whoever can read the file. It is valid for as long as this gateway runs.
	Key string `json:"key"`
	// Certificate is, in PEM, what a gateway with TLS presents to a client that asks for ServerName.
	Certificate string `json:"certificate,omitempty"`
}

// ServerName is the name in Info.Certificate. No real host can have it.
const ServerName = "gateway.chela.invalid"

// Lock is held by the one gateway of a state folder.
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
func (l *Lock) Announce(info Info) error {
	data, err := json.Marshal(info)
	if err != nil {
		return err
	}
	path := filepath.Join(l.dir, infoFile)
	_ = os.Remove(path) // A file that was left behind would keep its old permissions.
	// Nobody reads the file before the lock below is taken, or after a crash, so it does not need to be synced.
	if err := os.WriteFile(path, data, 0o600); err != nil {
		return err
	}
	for range 5000 { // A command holds this lock for an instant while it checks for a gateway.
		if ok, err := l.locks.TryLock(servingLock); ok || err != nil {
			return err
		}
		time.Sleep(time.Millisecond)
	}
	return fmt.Errorf("another process keeps %s locked; end it and start again", filepath.Join(l.dir, lockFile))
}

// Close releases the state folder.
func (l *Lock) Close() error {
	_ = os.Remove(filepath.Join(l.dir, infoFile)) // The file is harmless if it stays.
	return l.locks.Close()
}

// Find returns the gateway that is running for the state folder dir, or nil. It creates no file in a folder that has
// never had a gateway.
func Find(dir string) (*Info, error) {
	path := filepath.Join(dir, infoFile)
	if _, err := os.Stat(path); err != nil {
		return nil, nil // If the state folder is unusable, opening the store will report that.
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
