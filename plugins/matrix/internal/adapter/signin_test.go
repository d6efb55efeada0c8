package adapter

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"chela/internal/chat/channel"
	"chela/internal/chat/matrix"
	"chela/internal/config"
	"chela/internal/testkit/check"
)

func TestAPasswordKeepsItsDevice(t *testing.T) {
	t.Parallel()
	f := newEncryptedFake(t)
	start(t, f.Account()).stop()
	p := start(t, f.Account())
	f.settle()
	name, err := p.Identify(t.Context())
	check.Must(t, err)

	f.locked(func() { // the device is signed out
		check.Equal(t, []any{name, f.logins}, []any{bot, 1})
		clear(f.tokens)
		clear(f.keys.devices)
		f.append(entry{})
	})
	check.Equal(t, channel.IsPermanent(<-p.ended), false)
	p.receive()
	open(t, f.accountOf(ann)).send(bot, "back again")
	p.expect("back again")
	f.locked(func() { check.Equal(t, f.tokens["syt_token2"], device{bot, "DEVICE1"}) })

	wrong := f.Account()
	wrong.Credentials[matrix.Password] = "wrong"
	_, err = open(t, wrong).Identify(t.Context())
	check.ErrorContains(t, err, "refuses the password")
}

func TestAnAccessToken(t *testing.T) {
	t.Parallel()
	f := newFake(t)
	f.tokens["syt_given"] = device{bot, "GIVEN"}
	account := func(user, token string) config.ChannelAccount {
		a := f.accountOf(user)
		a.Credentials = map[string]string{matrix.AccessToken: token}
		return a
	}
	p := start(t, account("", "syt_given"))
	f.say(f.direct, ann, text("hello"))
	p.expect("hello")

	for want, a := range map[string]config.ChannelAccount{
		"keys that this chela does not hold": account(bot, "syt_given"),
		"belongs to " + bot:                  account(ann, "syt_given"),
		"refuses the access token":           account(bot, "syt_other"),
	} {
		_, err := open(t, a).Identify(t.Context())
		check.ErrorContains(t, err, want)
		check.Equal(t, channel.IsPermanent(err), true, want)
	}
	f.options.Encryption = new(false)
	open(t, account(bot, "syt_given")).send(ann, "works without encryption")
}

type transport func(*http.Request) (*http.Response, error)

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) { return t(r) }

func TestFindingTheHomeserver(t *testing.T) {
	t.Parallel()
	client := &http.Client{Transport: transport(func(r *http.Request) (*http.Response, error) {
		delegated := map[string]string{"good.example": "https://matrix.good.example", "bad.example": "http://matrix.bad.example"}[r.Host]
		if delegated == "" {
			return &http.Response{StatusCode: http.StatusNotFound, Body: http.NoBody}, nil
		}
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(`{"m.homeserver":{"base_url":"` + delegated + `"}}`))}, nil
	})}
	for _, c := range []struct{ homeserver, user, want string }{
		{"", " bot:good.example ", "https://matrix.good.example"},
		{"good.example/", "bot", "https://matrix.good.example"},
		{"", "@bot:plain.example:8448", "https://plain.example:8448"},
		{"http://192.168.1.5:8008/", bot, "http://192.168.1.5:8008"},
		{"http://synapse:8008", bot, "http://synapse:8008"},
		{"", "@bot:bad.example", "must begin with https"},
		{"http://matrix.example", bot, "must begin with https"},
		{"https://user:pass@matrix.example", bot, "must be an address"},
		{"", "bot", "homeserver is not known"},
		{"https://matrix.example", "", "needs the bot's id"},
	} {
		options := matrix.Options{Connection: matrix.Connection{Homeserver: c.homeserver, UserID: c.user}}
		a, err := readAccount(config.ChannelAccount{Options: options, Credentials: map[string]string{matrix.Password: password}}, client)
		got := ""
		if err == nil {
			got, err = a.findHomeserver(t.Context())
		}
		if err != nil {
			check.ErrorContains(t, err, c.want, c)
		} else {
			check.Equal(t, got, c.want, c)
		}
	}
}
