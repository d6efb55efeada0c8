package config

import (
	"testing"

	"chela/internal/testkit/check"
)

// mailSettings are the keys of a platform that has no bot token, and has keys of its own.
type mailSettings struct {
	MailServer
	ChannelSettings
}

type MailServer struct {
	Host string `json:"host" doc:"The server."`
	Port int    `json:"port" max:"65535" doc:"Its port."`
}

func (s mailSettings) Account() ChannelAccount {
	return ChannelAccount{ChannelSettings: s.ChannelSettings, Options: s.MailServer}
}

func TestAPlatformBringsItsOwnKeys(t *testing.T) {
	registry := Registry{Platforms: Platforms{{ID: "mail", Name: "Mail", Settings: mailSettings{}}}}
	cfg, err := Load(newHome(t, `{channels: {mail: {host: "a", port: 1, accounts: {default: {}, work: {port: 2}}}}}`).env, registry)
	check.Must(t, err)
	var servers []any
	for _, account := range cfg.ChannelAccounts() {
		_, missing := account.MissingCredential()
		check.Equal(t, missing, false)
		servers = append(servers, account.Options)
	}
	check.Equal(t, servers, []any{MailServer{"a", 1}, MailServer{"a", 2}})

	_, err = Load(newHome(t, `{channels: {mail: {port: 70000}}}`).env, registry)
	wantError(t, err, "channels.mail.port")
}

// A gateway relies on this to tell that a reload has changed nothing.
func TestTwoLoadsOfOneConfigAreEqual(t *testing.T) {
	h := typicalHome(t)
	check.Equal(t, h.load(), h.load())
}
