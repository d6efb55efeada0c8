package certs

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"fmt"
	"net/http"
	"path/filepath"
	"time"

	"golang.org/x/crypto/acme"
	"golang.org/x/crypto/acme/autocert"

	"chela/internal/base/proxy"
	"chela/internal/config"
)

// These keep a wrong setting under Let's Encrypt's limit of five failed validations in an hour.
const (
	firstRetry   = 5 * time.Minute
	longestRetry = time.Hour
)

// authority gets a certificate by ACME. It proves control of the name on the gateway's own port (TLS-ALPN-01).
type authority struct {
	domain  string
	manager *autocert.Manager
}

func newAuthority(cfg *config.Config) (*authority, error) {
	settings := cfg.Gateway.TLS.ACME
	transport := &http.Transport{Proxy: proxy.From(cfg.Env.Get), DisableKeepAlives: true}
	if settings.CAPath != "" {
		text, err := readPEM("acme.caPath", settings.CAPath)
		if err != nil {
			return nil, err
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM([]byte(text)) {
			return nil, fmt.Errorf("gateway.tls.acme.caPath: %s holds no certificate", settings.CAPath)
		}
	}
	// Each authority has its own folder, so that a trial's certificate is not served after a change to the real one.
	folder := sha256.Sum256([]byte(settings.DirectoryURL))
	return &authority{settings.Domain, &autocert.Manager{
		Prompt: autocert.AcceptTOS, Email: settings.Email, HostPolicy: autocert.HostWhitelist(settings.Domain),
		Cache:  autocert.DirCache(filepath.Join(cfg.Paths.State, "gateway", "acme", hex.EncodeToString(folder[:8]))),
		Client: &acme.Client{DirectoryURL: settings.DirectoryURL, UserAgent: "chela", HTTPClient: &http.Client{Transport: transport, Timeout: time.Minute}},
	}}, nil
}

// load returns the certificate, and orders one if none is stored. The manager then renews it by itself.
func (a *authority) load(ctx context.Context) (*tls.Certificate, error) {
	var cert *tls.Certificate
	done := make(chan error, 1)
	go func() { // The manager takes no context, and gives up after five minutes.
		var err error
		cert, err = a.manager.GetCertificate(&tls.ClientHelloInfo{ServerName: a.domain, CipherSuites: []uint16{tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256}})
		done <- err
	}()
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case err := <-done:
		if err != nil {
			return nil, fmt.Errorf("no certificate was issued for %s (%w); check that its port 443 leads to the gateway's port", a.domain, err)
		}
		return cert, nil
	}
}
