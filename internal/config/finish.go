package config

import (
	"cmp"
	"strings"
)

// moveOldKeys reads the keys that have changed place. A key that only changed name has an alias tag.
func moveOldKeys(root *node) {
	if idle := root.find("session", "idleMinutes"); idle != nil {
		idle.moveTo(idle.parent, "reset", "idleMinutes")
	}
}

func (l *loader) finishSession() {
	session, written := &l.cfg.Session, l.root.find("session")
	session.MainKey = cmp.Or(strings.ToLower(strings.TrimSpace(session.MainKey)), "main")
	l.finishReset(&session.Reset, written.find("reset"))
	for key, resets := range map[string]map[string]Reset{"resetByType": session.ResetByType, "resetByChannel": session.ResetByChannel} {
		for _, n := range written.find(key).items() {
			if reset, ok := resets[n.key]; ok {
				l.finishReset(&reset, n)
				resets[n.key] = reset
			}
		}
	}
}

// finishReset infers the mode that a policy leaves out from the times that it gives.
func (l *loader) finishReset(reset *Reset, n *node) {
	switch mode := n.find("mode"); {
	case mode == nil && n.find("atHour") != nil:
		reset.Mode = "daily"
	case mode == nil && reset.IdleMinutes > 0:
		reset.Mode = "idle"
	case mode != nil && reset.Mode == "idle" && reset.IdleMinutes == 0:
		if reset.IdleMinutes = l.cfg.Session.Reset.IdleMinutes; reset.IdleMinutes == 0 {
			l.fail(mode, "idle needs idleMinutes beside it; set that first")
		}
	}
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
