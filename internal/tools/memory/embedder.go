package memory

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"chela/internal/config"
	"chela/internal/model/embedding"
)

// idleTime is how long the model and the vectors stay in memory after a search.
const idleTime = 5 * time.Minute

// embedder makes vectors, with an endpoint or with the model on this machine.
type embedder struct {
	model     string
	id        string // vectors with different ids cannot be compared
	local     bool
	installed embedding.Model // set if it is local
	embed     func(ctx context.Context, texts []string) ([][]byte, error)
	close     func()
}

// reads reports whether a corpus gets vectors. Nothing is kept from the local model, since no text leaves the machine.
func (e *embedder) reads(c corpus) bool { return e.local || c.embedded }

func providerOf(settings config.MemorySearch) string {
	return strings.ToLower(strings.TrimSpace(settings.Provider))
}

// UsesLocalModel reports whether the settings let the local model be used, once it is installed.
func UsesLocalModel(settings config.MemorySearch) bool {
	provider := providerOf(settings)
	return provider == "local" || (provider == "" || provider == "auto") && strings.TrimSpace(settings.Remote.BaseURL) == ""
}

// embedder returns the endpoint that the config names, or else the installed model, or else nil.
func (s *Service) embedder(scope Scope) (*embedder, error) {
	provider := providerOf(scope.Agent.MemorySearch)
	if provider == "none" {
		return nil, nil
	} else if !UsesLocalModel(scope.Agent.MemorySearch) {
		return s.remoteEmbedder(scope, provider)
	}
	model, err := embedding.Installed(s.state)
	switch {
	case model.ID != "":
		return s.local.embedder(model), nil
	case err == nil && provider == "local":
		err = errors.New("the local embedding model is not installed; run `chela memory setup`")
	}
	return nil, err
}

func newLocalEmbedder(model embedding.Model, background bool) *embedder {
	encoder := model.NewEncoder(idleTime, background)
	embed := func(ctx context.Context, texts []string) ([][]byte, error) {
		floats, err := encoder.Call(ctx, texts)
		if err != nil {
			return nil, fmt.Errorf("the model %s failed: %w; `chela memory setup` repairs it", model.Name, err)
		}
		vectors := make([][]byte, len(floats))
		for i, vector := range floats {
			vectors[i] = quantize(vector)
		}
		return vectors, nil
	}
	return &embedder{model: model.Name, id: model.ID, local: true, installed: model, embed: embed, close: encoder.Close}
}

// localModel holds the local embedder that searches share, so that the model stays loaded between them.
type localModel struct {
	mu     sync.Mutex
	shared *embedder
}

func (l *localModel) embedder(model embedding.Model) *embedder {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.shared == nil || l.shared.installed != model {
		if l.shared != nil {
			l.shared.close()
		}
		l.shared = newLocalEmbedder(model, false)
	}
	borrowed := *l.shared
	borrowed.close = func() {}
	return &borrowed
}

func (l *localModel) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.shared != nil {
		l.shared.close()
	}
}
