package slack

import (
	"context"
	"strings"

	"chela/internal/channel/link"
)

// Identify implements channel.Adapter. It tries both tokens, and leaves the socket that the
// second one is given unopened.
func (a *adapter) Identify(ctx context.Context) (string, error) {
	if err := a.needAppToken(); err != nil {
		return "", err
	}
	var me struct{ User string }
	if err := a.call(ctx, "auth.test", nil, &me); err != nil {
		return "", err
	}
	return "@" + me.User, a.call(ctx, openSocket, nil, &struct{}{})
}

func (a *adapter) needAppToken() error {
	if a.appToken == "" || strings.HasPrefix(a.appToken, "xoxb-") {
		return link.Permanent("Slack needs a second token to bring messages in; %s", appTokenAdvice)
	}
	return nil
}
