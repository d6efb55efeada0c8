// Package slack connects a Slack app: Socket Mode brings messages in, and the Web API sends them.
//
// It does not use slack-go, whose Socket Mode client reconnects by itself, and which would be
// compiled whole for the dozen methods that are called here.
package slack

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	"chela/internal/chat/channel"
	"chela/internal/chat/link"
	"chela/internal/chat/markup"
	"chela/internal/config"
)

// messageLimit is what a section block holds. Any part may be given buttons, and then becomes one.
const messageLimit = 3000

type adapter struct {
	markup.Splitter
	root               *url.URL
	botToken, appToken string
	client             *http.Client
	pacer              link.Pacer

	directChats link.Memo[string] // by user
	users       link.Memo[user]
	rooms       link.Memo[room]
	threads     link.Memo[thread] // by channel and ts
	joined      link.Memo[bool]   // the threads that the bot has written in
	takenAs     link.Memo[string] // the type of event that brought a message

	// Receive's own, kept from one call to the next.
	self           identity
	currentAt      atomic.Int64 // when nothing was known to be missing, in Unix seconds
	failedCatchUps int
}

type identity struct {
	User string `json:"user_id"`
	Bot  string `json:"bot_id"`
	Team string `json:"team_id"`
}

// New is the channel.Factory for Slack.
func New(account config.ChannelAccount, client *http.Client) (channel.Adapter, error) {
	root, err := link.Root(account.APIRoot, "https://slack.com", "/api")
	if err != nil {
		return nil, err
	}
	a := &adapter{
		Splitter: markup.NewSplitter(Dialect(), messageLimit, account.TextChunkLimit),
		root:     root, botToken: account.Credentials["botToken"], appToken: account.Credentials["appToken"], client: client,
	}
	switch {
	case a.botToken == "" || strings.HasPrefix(a.botToken, "xapp-"):
		return nil, errors.New("botToken must be the token that starts with xoxb-; " + botTokenAdvice)
	case strings.ContainsFunc(a.botToken+a.appToken, func(r rune) bool { return r <= ' ' || r > '~' }):
		return nil, errors.New("botToken or appToken has stray characters; copy it anew from the app's settings")
	}
	return a, nil
}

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
		return channel.Permanent("Slack needs a second token to bring messages in; %s", appTokenAdvice)
	}
	return nil
}
