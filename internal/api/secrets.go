package api

import (
	"time"

	"chela/internal/store"
)

// The operations on the secrets that commands use through the proxy, and on its record. None returns a value.
var (
	ListSecrets  = Op[struct{}, []SecretInfo]{Name: "chela.secrets", Needs: Read}
	SetSecret    = Op[SetSecretRequest, SecretInfo]{Name: "chela.setSecret", Needs: Admin, Detached: true}
	RemoveSecret = Op[SecretName, SecretName]{Name: "chela.removeSecret", Needs: Admin, Detached: true}
	ListHosts    = Op[HostsQuery, []store.HostUse]{Name: "chela.hosts", Needs: Read}
)

// SetSecretRequest stores a secret, in place of any with that name. A secret's hosts cannot be changed without its
// value, so nobody can redirect a secret that they do not know.
type SetSecretRequest struct {
	Name  string   `json:"name"`
	Value string   `json:"value"`
	Hosts []string `json:"hosts"`
}

// SecretName names a secret.
type SecretName struct {
	Name string `json:"name"`
}

// SecretInfo describes a stored secret.
type SecretInfo struct {
	Name  string    `json:"name"`
	Hosts []string  `json:"hosts"`
	SetAt time.Time `json:"setAt"`
	// Warning says why commands cannot use it as things stand.
	Warning string `json:"warning,omitempty"`
}

// HostsQuery asks for the hosts that commands reached or were refused.
type HostsQuery struct {
	Session string `json:"session,omitempty"` // every session if empty
	AgentID string `json:"agentId,omitempty"`
}
