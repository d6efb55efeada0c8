package signin

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"chela/internal/base/atomicfile"
)

const (
	renewTimeout = 20 * time.Second
	lockTimeout  = 3 * renewTimeout
	lockPoll     = 20 * time.Millisecond
)

// LockSuffix turns the name of a token's file into that of its lock, which outlives a sign-out.
const LockSuffix = ".flock"

// ErrStorage marks a failure to lock or write a token's file. The stored token is as good as it was.
var ErrStorage = errors.New("a new token could not be saved")

// Fresh returns the token that is stored in the file at path, renewed if need be. A refresh token can be used only
// once, so the process that holds the file's lock renews it, and those that waited read the result.
//
// load reads the token, and says whether it must be renewed. renew gets a new one and saves it. Its context has a
// deadline but is never cancelled, because that could lose the only copy of the next refresh token.
func Fresh[T any](ctx context.Context, path string, load func() (token T, stale bool, err error), renew func(context.Context, T) (T, error)) (T, error) {
	var none T
	token, stale, err := load()
	if err != nil || !stale {
		return token, err
	}
	unlock, err := Lock(ctx, path)
	if err != nil {
		return none, err
	}
	defer unlock()
	if token, stale, err = load(); err != nil || !stale {
		return token, err
	}

	// Rewrite the file first, so that a full disk is noticed while the old refresh token is still valid.
	data, err := os.ReadFile(path)
	if err == nil {
		err = atomicfile.Write(path, data, 0o600)
	}
	if err != nil {
		return none, fmt.Errorf("%w: %w", ErrStorage, err)
	}
	if err := ctx.Err(); err != nil {
		return none, err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), renewTimeout)
	defer cancel()
	return renew(ctx, token)
}

// Lock takes the lock that every writer of a token's file must hold, and makes the file's folder if need be. The system
// releases the lock if the process dies. Those who share one file through links also share its lock.
func Lock(ctx context.Context, path string) (unlock func(), err error) {
	resolved, err := filepath.EvalSymlinks(path)
	if errors.Is(err, fs.ErrNotExist) {
		resolved, err = path, os.MkdirAll(filepath.Dir(path), 0o700)
	}
	if err == nil {
		wait, cancel := context.WithTimeout(ctx, lockTimeout)
		defer cancel()
		lock := flock.New(resolved + LockSuffix)
		if _, err = lock.TryLockContext(wait, lockPoll); err == nil {
			return func() { _ = lock.Close() }, nil
		}
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return nil, fmt.Errorf("%w: could not lock %s: %v", ErrStorage, path, err) //nolint:errorlint // The wait's deadline is not the caller's.
}
