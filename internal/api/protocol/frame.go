// Package protocol defines what the gateway and its clients exchange: frames, the handshake, errors, and the
// parameters and results that exist only on the wire.
package protocol

import (
	"encoding/json"
	"time"

	"chela/internal/api"
)

// The versions of OpenClaw's gateway protocol that chela speaks.
const (
	MinVersion = 3
	MaxVersion = 4
)

// Frame is one WebSocket message: a request ("req"), a response ("res") or an event ("event").
type Frame struct {
	Type string `json:"type"`
	ID   string `json:"id,omitempty"`

	Method string          `json:"method,omitempty"`
	Params json.RawMessage `json:"params,omitempty"`

	OK    bool   `json:"ok,omitempty"`
	Error *Error `json:"error,omitempty"`

	Event   string          `json:"event,omitempty"`
	Payload json.RawMessage `json:"payload,omitempty"`
}

// The capabilities that a client may declare.
const (
	// CapToolEvents asks for the arguments and results of tool calls.
	CapToolEvents = "tool-events"
	// CapQuiet declines the events that go to every client, other than ticks.
	CapQuiet = "chela-quiet"
	// CapWebApp marks the web app, which signs in for a key of its own and gets text as chela.conversation events.
	CapWebApp = "chela-web"
)

// Ticket lets a browser sign in once.
type Ticket struct {
	Ticket    string    `json:"ticket"`
	ExpiresAt time.Time `json:"expiresAt"`
}

// Connect is the first request of a connection.
type Connect struct {
	MinProtocol int        `json:"minProtocol"`
	MaxProtocol int        `json:"maxProtocol"`
	Role        string     `json:"role"`
	Scopes      api.Rights `json:"scopes"`
	Caps        []string   `json:"caps"`
	Auth        Auth       `json:"auth"`
	Client      Peer       `json:"client"`
}

// Auth is a client's credential.
type Auth struct {
	Token    string `json:"token,omitempty"`
	Password string `json:"password,omitempty"`
	// BrowserKey is the key that the web app has stored, if any, when it presents a ticket or a secret.
	BrowserKey string `json:"browserKey,omitempty"`
}

// Peer is what a client says about itself.
type Peer struct {
	ID       string `json:"id"`
	Mode     string `json:"mode"`
	Version  string `json:"version"`
	Platform string `json:"platform"`
}

// Policy holds the limits that the gateway announces in its answer to Connect.
type Policy struct {
	MaxPayload       int `json:"maxPayload"`
	MaxBufferedBytes int `json:"maxBufferedBytes"`
	TickIntervalMs   int `json:"tickIntervalMs"`
}
