package discord

import (
	"context"
	"net/http"
)

// Identify implements channel.Adapter.
func (a *adapter) Identify(ctx context.Context) (string, error) {
	var me struct{ Username string }
	err := a.rest.call(ctx, http.MethodGet, "/users/@me", nil, &me)
	return me.Username, err
}
