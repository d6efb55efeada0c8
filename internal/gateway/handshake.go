package gateway

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/coder/websocket"

	"chela/internal/api"
	"chela/internal/api/protocol"
	"chela/internal/base/texts"
	"chela/internal/base/version"
	"chela/internal/core/work"
	"chela/internal/tools/toolcatalog"
)

const maxHandshakeBytes = 64 << 10

// identity is what the handshake established about a client.
type identity struct {
	version     int
	presented   string // The client's secret, which is checked again when the gateway's credential changes.
	scopes      api.Rights
	caps        []string
	peer        protocol.Peer
	connectedAt time.Time
}

func (id *identity) hasCapability(capability string) bool {
	return slices.Contains(id.caps, capability)
}

// sender returns the client as the sender of a message. It counts as the owner, since it presented the gateway's
// secret.
func (id *identity) sender() work.Sender {
	from := work.LocalOwner("webchat")
	if id.peer.Mode == "cli" {
		from.Channel = "cli"
	}
	from.MayApprove = id.scopes.Allow(api.Approvals)
	return from
}

// handshake reports whether the client has been admitted.
func (c *conn) handshake() bool {
	s := c.server
	deadline := time.AfterFunc(s.opts.timing.handshake, func() { c.close(websocket.StatusPolicyViolation, "handshake timeout") })
	defer deadline.Stop()
	challenge := object{"nonce": rand.Text(), "ts": time.Now().UnixMilli()}
	c.mu.Lock()
	c.enqueue(outgoingFrame{head: encode(protocol.Frame{Type: "event", Event: "connect.challenge", Payload: encode(challenge)})})
	c.mu.Unlock()

	frame, err := c.readFrame(maxHandshakeBytes, "invalid handshake: a frame before connect may have at most 64 KiB")
	if err != nil {
		return false
	}
	if code, refusal := c.authenticate(frame); refusal != nil {
		c.respond(frame.ID, nil, refusal)
		c.close(code, texts.Head(refusal.Message, 120))
		return false
	}
	if c.presented == s.localKey { // A local command may follow `config set` before the next poll of the config.
		s.checkConfig()
	}
	hello := c.hello()
	if !s.hub.add(c, func() { c.respond(frame.ID, hello, nil) }) {
		c.close(websocket.StatusServiceRestart, "the gateway is stopping")
		return false
	}
	c.recheckCredential() // The config may have been reloaded between the login and hub.add.
	s.log.Debug("client connected", "from", c.remote, "client", c.peer.ID, "protocol", c.version)
	return true
}

// recheckCredential closes the connection if the client's secret is no longer valid. A client that is saving the
// config is checked once it has its answer.
func (c *conn) recheckCredential() {
	if !c.savingConfig.Load() && !c.server.validCredential(c.presented) {
		c.close(websocket.StatusPolicyViolation, "unauthorized: the gateway's credential has changed")
	}
}

func (c *conn) authenticate(frame protocol.Frame) (websocket.StatusCode, *protocol.Error) {
	if frame.Type != "req" || frame.Method != "connect" {
		return websocket.StatusPolicyViolation, badRequest("invalid handshake: the first request must be connect")
	}
	var p protocol.Connect
	if err := json.Unmarshal(frame.Params, &p); err != nil {
		return websocket.StatusPolicyViolation, badRequest("invalid connect params: %s", paramsProblem(err))
	}
	version := min(p.MaxProtocol, protocol.MaxVersion)
	if version < max(p.MinProtocol, protocol.MinVersion) {
		refusal := badRequest("protocol mismatch")
		refusal.Details = protocol.Details{Code: "PROTOCOL_MISMATCH", ExpectedProtocol: protocol.MaxVersion}
		return websocket.StatusProtocolError, refusal
	}
	if p.Role != "" && p.Role != "operator" {
		return websocket.StatusPolicyViolation, badRequest("invalid connect params: only the role operator is served")
	}
	presented := cmp.Or(p.Auth.Token, p.Auth.Password)
	if c.server.credential.Load().mode == "password" {
		presented = cmp.Or(p.Auth.Password, p.Auth.Token)
	}
	var refusal *protocol.Error
	if slices.Contains(p.Caps, protocol.CapWebApp) {
		presented, refusal = c.server.authenticateBrowser(c.remote, presented, p.Auth.BrowserKey)
	} else {
		refusal = c.server.login(c.remote, presented)
	}
	if refusal != nil {
		return websocket.StatusPolicyViolation, refusal
	}
	if p.Scopes == nil { // Scopes only let a client limit itself, so a client that names none gets every right.
		p.Scopes = api.Rights{api.Admin}
	}
	c.identity = identity{version: version, presented: presented, scopes: p.Scopes, caps: p.Caps, peer: p.Client, connectedAt: time.Now()}
	return 0, nil
}

func (c *conn) hello() object {
	s := c.server
	cfg := s.app.Config()
	agent := cfg.DefaultAgent()
	auth := object{"role": "operator", "scopes": c.scopes}
	hello := object{
		"type": "hello-ok", "protocol": c.version,
		"server":   object{"version": version.Number, "connId": rand.Text()},
		"features": object{"methods": slices.Sorted(maps.Keys(s.methods)), "events": eventNames()},
		"snapshot": object{
			"presence": []object{gatewayPresence()}, "health": object{"ok": true}, "uptimeMs": s.uptimeMs(),
			"stateVersion": object{"presence": 0, "health": 0},
			"sessionDefaults": object{
				"defaultAgentId": agent.ID, "mainKey": cfg.Session.MainKey, "scope": sessionScope,
				"mainSessionKey": work.SessionKey(agent.ID, cfg.Session.MainKey),
			},
		},
		"auth": auth,
		"policy": protocol.Policy{
			MaxPayload: cfg.Gateway.MaxBodyBytes, MaxBufferedBytes: maxBuffered, TickIntervalMs: int(s.opts.timing.tick.Milliseconds()),
		},
	}
	if isWebApp(c) {
		display := object{}
		for _, t := range toolcatalog.All() {
			display[t.Name] = object{"icon": t.Icon, "mainArgument": t.MainArgument}
		}
		auth["browserKey"], hello["tools"] = c.presented, display
	}
	return hello
}
