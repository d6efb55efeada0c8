// Package telegram is the adapter for Telegram's Bot API, which it polls.
package telegram

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"chela/internal/chat/channel"
	"chela/internal/chat/link"
	"chela/internal/chat/markup"
	"chela/internal/config"
)

const maxText = 4096

type adapter struct {
	markup.Splitter
	root, token string
	client      *http.Client
	limiter     link.Limiter
	forums      link.Cache[bool] // by chat
}

// New is the channel.Factory for Telegram.
func New(account config.ChannelAccount, client *http.Client) (channel.Adapter, error) {
	root, err := link.APIRoot(account.APIRoot, "https://api.telegram.org", "")
	if err != nil {
		return nil, err
	}
	token := account.Credentials["botToken"]
	if token == "" || url.PathEscape(token) != token {
		return nil, errors.New("its token has characters that no token has; copy it from @BotFather again (it looks like 123456:ABC-def)")
	}
	return &adapter{
		Splitter: markup.NewSplitter(Dialect(), maxText, account.TextChunkLimit),
		root:     strings.TrimSuffix(root.String(), "/bot"+token), token: token,
		client: link.WithoutRedirects(client), // a redirect would hand on the address, and so the token, as the Referer
	}, nil
}

// Identify implements channel.Adapter.
func (a *adapter) Identify(ctx context.Context) (string, error) {
	var me user
	err := a.call(ctx, "getMe", params{}, &me)
	return "@" + me.Username, err
}
