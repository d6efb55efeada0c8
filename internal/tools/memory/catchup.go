package memory

import (
	"context"
	"sync"
	"time"
)

const (
	// turnPatience is how long a search in a turn spends on indexing one corpus. The rest is done in the background.
	turnPatience = time.Second
	// The background works in slices, and frees the index between them for searches.
	sliceTime, sliceRest = 200 * time.Millisecond, 20 * time.Millisecond
)

// outOfTime is asked before each piece of indexing. It reports whether that piece must be left for later. The first
// never is, so that every transaction makes progress.
func (ix *index) outOfTime() bool {
	if ix.began.IsZero() {
		ix.began = time.Now()
		return false
	}
	ix.behind = ix.behind || ix.patience > 0 && time.Since(ix.began) > ix.patience
	return ix.behind
}

// backlog finishes the indexing that searches had no time for. Its zero value is ready to use.
type backlog struct {
	mu      sync.Mutex
	running map[string]context.CancelFunc // by the file of the index
	workers sync.WaitGroup
}

// start brings a corpus's index up to date in the background, unless that is being done already.
func (b *backlog) start(c corpus) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.running[c.file] != nil {
		return
	} else if b.running == nil {
		b.running = map[string]context.CancelFunc{}
	}
	ctx, cancel := context.WithCancel(context.Background())
	b.running[c.file] = cancel
	b.workers.Go(func() {
		defer cancel()
		for indexSlice(ctx, c) {
			time.Sleep(sliceRest)
		}
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.running, c.file)
	})
}

// indexSlice reports whether to go on. It stops at an error, which the next search will meet and report.
func indexSlice(ctx context.Context, c corpus) (more bool) {
	err := withIndex(ctx, c.file, func(ix *index) error {
		ix.patience = sliceTime
		_, err := c.sync(ctx, ix)
		more = ix.behind
		return err
	})
	return more && err == nil
}

// stop ends the work and waits for that. What has been indexed is kept.
func (b *backlog) stop() {
	b.mu.Lock()
	for _, cancel := range b.running {
		cancel()
	}
	b.mu.Unlock()
	b.workers.Wait()
}
