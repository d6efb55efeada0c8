package client

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"

	"chela/internal/api/discovery"
	"chela/internal/api/protocol"
)

// tlsConfig returns how the gateway's certificate is verified. Nil stands for the system's roots.
func (t Target) tlsConfig() *tls.Config {
	switch {
	case t.Certificate != "":
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM([]byte(t.Certificate)) // With a damaged one, nothing is trusted.
		return &tls.Config{RootCAs: roots, ServerName: discovery.ServerName}
	case t.Fingerprint != "":
		// The fingerprint names the one certificate that is accepted, which replaces the check of its issuer.
		return &tls.Config{InsecureSkipVerify: true, VerifyConnection: func(state tls.ConnectionState) error {
			if got := protocol.Fingerprint(state.PeerCertificates[0].Raw); got != t.Fingerprint {
				return fmt.Errorf("its certificate has the fingerprint %s, which is not gateway.remote.tlsFingerprint", got)
			}
			return nil
		}}
	}
	return nil
}
