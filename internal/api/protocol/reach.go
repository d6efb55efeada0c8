package protocol

import (
	"crypto/sha256"
	"encoding/hex"
	"time"
)

// Pending is the Problem of a certificate or a route until the first attempt to get it has ended.
const Pending = "it is still being set up"

// Reach says how other machines get to a gateway.
type Reach struct {
	// PublicURL is the web app's address for another device. It is empty if there is none.
	PublicURL string     `json:"publicUrl,omitempty"`
	TLS       *TLS       `json:"tls,omitempty"`
	Tailscale *Tailscale `json:"tailscale,omitempty"`
}

// TLS describes the certificate that a gateway serves. Only ACME and Problem are set while it has none.
type TLS struct {
	ACME        bool      `json:"acme"`
	SelfSigned  bool      `json:"selfSigned"`
	Names       []string  `json:"names,omitempty"` // without wildcards
	Expires     time.Time `json:"expires,omitzero"`
	Fingerprint string    `json:"fingerprint,omitempty"`
	Problem     string    `json:"problem,omitempty"`
}

// Tailscale is a gateway's address in Tailscale, or the reason that it has none.
type Tailscale struct {
	Mode    string `json:"mode"`
	URL     string `json:"url,omitempty"`
	Problem string `json:"problem,omitempty"`
}

// Fingerprint returns the SHA-256 hash of a certificate in DER, as gateway.remote.tlsFingerprint has it.
func Fingerprint(der []byte) string {
	sum := sha256.Sum256(der)
	return hex.EncodeToString(sum[:])
}
