package app

import (
	"context"

	"chela/internal/api"
	"chela/internal/tools/browser"
)

// Browser shows the owner what the agent's browser has open.
type Browser struct {
	*Shared
	manager *browser.Manager
}

// View returns a session's tabs. It starts no browser.
func (s *Browser) View(ctx context.Context, q api.BrowserQuery) (browser.View, error) {
	key, _, err := s.sessionKey("", q.SessionKey)
	if err != nil {
		return browser.View{}, err
	}
	return s.manager.View(ctx, key, q.ViewRequest, s.Secrets.Mask), nil
}
