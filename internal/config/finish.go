package config

import (
	"cmp"
	"reflect"
	"strings"
)

// moveOldKeys reads the keys that have changed place. A key that only changed name has an alias tag.
func moveOldKeys(root *node) {
	if idle := root.find("session", "idleMinutes"); idle != nil {
		moveInto("reset", idle)
	}
}

func (l *loader) finishSession() {
	session, written := &l.cfg.Session, l.root.find("session")
	session.MainKey = cmp.Or(strings.ToLower(strings.TrimSpace(session.MainKey)), "main")
	general := written.find("reset")
	if general != nil && general.value == nil {
		session.Reset.Mode = "idle" // only session.idleMinutes is written
		if session.Reset.IdleMinutes == 0 {
			session.Reset.Mode = "none"
		}
	} else if general != nil {
		session.Reset = session.Reset.finished(general, "daily")
	}
	inherited := "daily"
	if session.Reset.Mode == "idle" {
		inherited = "idle"
	}
	for _, n := range written.find("resetByType").items() {
		if reset, ok := session.ResetByType[n.key]; ok {
			l.schema.inherit(reflect.ValueOf(&reset).Elem(), reflect.ValueOf(session.Reset), n)
			session.ResetByType[n.key] = reset.finished(n, inherited)
		}
	}
	for _, n := range written.find("resetByChannel").items() {
		if reset, ok := session.ResetByChannel[n.key]; ok {
			session.ResetByChannel[n.key] = reset.finished(n, "daily")
		}
	}
}

// finished fills in what a written policy leaves out.
func (r Reset) finished(written *node, mode string) Reset {
	if written.find("mode") == nil {
		r.Mode = mode
	}
	if r.Mode == "idle" {
		r.IdleMinutes = cmp.Or(r.IdleMinutes, 60)
	}
	return r
}

func (l *loader) finishGateway() {
	gateway, env := &l.cfg.Gateway, l.cfg.Env
	auth := &gateway.Auth
	// What the file sets decides the mode before the environment can.
	if auth.Mode == "" && auth.Password != "" && auth.Token == "" {
		auth.Mode = "password"
	}
	auth.Token = strings.TrimSpace(cmp.Or(auth.Token, env["CHELA_GATEWAY_TOKEN"], env["OPENCLAW_GATEWAY_TOKEN"]))
	auth.Password = strings.TrimSpace(cmp.Or(auth.Password, env["CHELA_GATEWAY_PASSWORD"], env["OPENCLAW_GATEWAY_PASSWORD"]))
	if auth.Mode == "" && auth.Password != "" && auth.Token == "" {
		auth.Mode = "password"
	}
	auth.Mode = cmp.Or(auth.Mode, "token")

	if n := l.root.find("gateway", "bind"); n != nil && gateway.Bind == "custom" && gateway.CustomBindHost == "" {
		l.fail(n, "custom needs an address in gateway.customBindHost; set that first")
	}
}
