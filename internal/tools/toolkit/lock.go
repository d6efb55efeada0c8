package toolkit

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Lock takes an exclusive lock for changing a file. The lock works across sessions and processes.
func Lock(ctx context.Context, path string) (unlock func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	for pause := time.Millisecond; ; pause = min(2*pause, 16*time.Millisecond) {
		if unlock, busy := tryLock(path); !busy {
			return unlock, nil
		}
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("%s is locked by another process and was not changed; try again", path)
		case <-time.After(pause):
		}
	}
}

// LockAll takes the locks of several files. It takes them in a fixed order, so that two callers cannot wait for each other.
func LockAll(ctx context.Context, paths []string) (unlock func(), err error) {
	paths = slices.SortedFunc(slices.Values(paths), func(a, b string) int { return strings.Compare(lockName(a), lockName(b)) })
	var held []func()
	unlock = func() {
		for _, release := range held {
			release()
		}
	}
	for _, path := range slices.CompactFunc(paths, func(a, b string) bool { return lockName(a) == lockName(b) }) {
		release, err := Lock(ctx, path)
		if err != nil {
			unlock()
			return nil, err
		}
		held = append(held, release)
	}
	return unlock, nil
}
