package store

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"chela/internal/base/oslock"
)

// ErrLockLost refuses a claim by a process whose session lock was taken over while it was suspended.
var ErrLockLost = errors.New("another process has taken the session over")

// PulseEvery is how often a terminal that holds a session's lock signals that it has not been suspended.
const PulseEvery = 250 * time.Millisecond

// SessionLock is the file lock that a process must hold to run a session. The system frees it when the process
// dies, but not when it is suspended, as by Ctrl-Z. A terminal therefore also sends a pulse, by holding two
// further locks in turn, and another process may take the session over once that pulse stops.
type SessionLock struct {
	store *Store
	key   string
	epoch int64

	mu    sync.Mutex
	timer *time.Timer // nil unless the pulse is kept up
	beat  int
}

// SessionLock returns the current lock of the session at key, without taking it.
func (s *Store) SessionLock(ctx context.Context, key string) (*SessionLock, error) {
	epoch, err := lockEpoch(s.shortRead(ctx), key)
	return &SessionLock{store: s, key: key, epoch: epoch}, err
}

func lockEpoch(q querier, key string) (epoch int64, err error) {
	err = q.row(`SELECT epoch FROM lock_epochs WHERE session_key = ?`, key).scan(&epoch)
	return epoch, IgnoreNotFound(err)
}

func (l *SessionLock) name() string {
	if l.epoch == 0 {
		return "session " + l.key
	}
	return fmt.Sprintf("session taken over %d times %s", l.epoch, l.key)
}

// pulseName names one of the two locks that a terminal holds in turn.
func (l *SessionLock) pulseName(beat int) string {
	return fmt.Sprintf("pulse %d of %s", beat%2, l.name())
}

// Try takes the lock if nobody has it.
func (l *SessionLock) Try() (bool, error) { return l.store.locks.TryLock(l.name()) }

// KeepPulse sends the pulse until Release, which shows other processes that the holder is running.
func (l *SessionLock) KeepPulse() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.nextBeat()
}

// nextBeat switches to the other pulse lock, and schedules the next switch. The caller holds l.mu.
func (l *SessionLock) nextBeat() {
	if ok, _ := l.store.locks.TryShare(l.pulseName(l.beat + 1)); ok { // an observer may hold it for an instant
		l.store.locks.Unlock(l.pulseName(l.beat))
		l.beat++
	}
	l.timer = time.AfterFunc(PulseEvery, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.timer != nil {
			l.nextBeat()
		}
	})
}

// Release gives the lock up.
func (l *SessionLock) Release() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.timer != nil {
		l.timer.Stop()
		l.timer = nil
		l.store.locks.Unlock(l.pulseName(l.beat))
	}
	l.store.locks.Unlock(l.name())
}

// Pulse is one observation of a lock's holder. It keeps changing while a terminal runs, and is zero for a
// gateway, which sends no pulse.
type Pulse struct {
	epoch int64
	held  [2]bool
}

// Pulse observes the process that holds the lock.
func (l *SessionLock) Pulse() (p Pulse) {
	for beat := range p.held {
		if p.held[beat] = isHeld(l.store.locks, l.pulseName(beat)); p.held[beat] {
			p.epoch = l.epoch
		}
	}
	return p
}

func isHeld(locks *oslock.File, name string) bool {
	free, err := locks.TryLock(name)
	if free {
		locks.Unlock(name)
	}
	return !free && err == nil
}

// Revoke replaces the lock with a new one that is free. The old holder can no longer claim runs, and its run's
// writes are refused once another process has claimed that run.
func (l *SessionLock) Revoke(ctx context.Context) error {
	return l.store.exec(ctx, `INSERT INTO lock_epochs VALUES (?1, ?2) ON CONFLICT DO UPDATE SET epoch = max(epoch, ?2)`, l.key, l.epoch+1)
}

// check returns ErrLockLost if the lock has been revoked. A nil lock is never revoked.
func (l *SessionLock) check(q querier) error {
	if l == nil {
		return nil
	}
	epoch, err := lockEpoch(q, l.key)
	if err == nil && epoch != l.epoch {
		return ErrLockLost
	}
	return err
}
