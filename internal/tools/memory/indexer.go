package memory

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"chela/internal/model/embedding"
)

const (
	// indexerDelay lets a command that only searches end before the indexer starts a process.
	indexerDelay    = time.Second
	indexerInterval = 2 * time.Minute
)

// indexer embeds new passages with the local model, in the background. It follows a corpus from the first search in it.
type indexer struct {
	busy atomic.Bool // it has passages to embed that a search left

	mu      sync.Mutex
	corpora map[string]corpus // by index file
	timer   *time.Timer
	cancel  context.CancelFunc
	done    chan struct{}
}

// follow keeps a corpus embedded from now on. If the corpus is behind, the work begins soon.
func (n *indexer) follow(state string, c corpus, behind bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.corpora == nil {
		var ctx context.Context
		ctx, n.cancel = context.WithCancel(context.Background())
		n.corpora, n.timer, n.done = map[string]corpus{}, time.NewTimer(indexerInterval), make(chan struct{})
		go n.run(ctx, state, n.timer, n.done)
	}
	n.corpora[c.file] = c
	if behind && !n.busy.Swap(true) {
		n.timer.Reset(indexerDelay)
	}
}

func (n *indexer) run(ctx context.Context, state string, timer *time.Timer, done chan struct{}) {
	defer close(done)
	defer n.busy.Store(false)
	for {
		select {
		case <-ctx.Done():
			return
		case <-timer.C:
		}
		n.mu.Lock()
		timer.Reset(indexerInterval)
		corpora := maps.Clone(n.corpora)
		n.mu.Unlock()
		// A failure is not reported from here. The next search meets it too, and says so.
		if model, _ := embedding.Installed(state); model.ID != "" {
			e := newLocalEmbedder(model, true)
			for _, c := range corpora {
				_ = e.embedAll(ctx, c)
			}
			e.close()
		}
		n.busy.Store(false)
	}
}

// stop ends the work and forgets the corpora, until follow is called again.
func (n *indexer) stop() {
	n.mu.Lock()
	cancel, done := n.cancel, n.done
	n.corpora = nil
	n.mu.Unlock()
	if cancel != nil {
		cancel()
		<-done
	}
}

// Reconfigured stops the indexing in the background, which the old settings asked for. The next search starts it again.
func (s *Service) Reconfigured() { s.indexer.stop() }
