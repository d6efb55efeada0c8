package toolkit

import (
	"context"
	"fmt"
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
