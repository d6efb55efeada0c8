// Package certs supplies the gateway's TLS certificate, from files or from an ACME authority, and keeps it current.
package certs

import (
	"context"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"log/slog"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/acme"

	"chela/internal/api/discovery"
	"chela/internal/api/protocol"
	"chela/internal/base/clock"
	"chela/internal/config"
)

// Keeper holds the certificate that the gateway serves. It is safe for concurrent use.
type Keeper struct {
	files     files
	authority *authority // nil if the certificate comes from files
	// local is for chela's commands on this machine. They trust it alone, so they reach the gateway whatever name the
	// other certificate has, and also while that one is missing or has expired.
	local tls.Certificate
	state atomic.Pointer[state]
}

type state struct {
	served  *tls.Certificate // nil until an authority has issued the first
	problem string
}

// Open reads the certificate that cfg names, and makes a self-signed one if cfg allows that. It asks no authority.
func Open(cfg *config.Config) (_ *Keeper, err error) {
	k, first := &Keeper{files: filesOf(cfg)}, &state{}
	if cfg.Gateway.TLS.ACME.Domain != "" {
		first.problem = protocol.Pending
		k.authority, err = newAuthority(cfg)
	} else if err = k.files.generateIfAbsent(); err == nil {
		first.served, err = k.files.load()
	}
	if err != nil {
		return nil, err
	}
	k.state.Store(first)
	k.local, err = tls.X509KeyPair(selfSigned(discovery.ServerName))
	return k, err
}

// Check returns the error that Open would, and writes nothing.
func Check(cfg *config.Config) (err error) {
	switch f := filesOf(cfg); {
	case cfg.Gateway.TLS.ACME.Domain != "":
		_, err = newAuthority(cfg)
	case !f.willGenerate():
		_, err = f.load()
	}
	return err
}

// Config returns the settings for the listener. It offers no HTTP/2, since the gateway limits strangers by connection.
func (k *Keeper) Config() *tls.Config {
	return &tls.Config{MinVersion: tls.VersionTLS12, NextProtos: []string{"http/1.1", acme.ALPNProto}, GetCertificate: k.choose}
}

// choose never orders a certificate, so strangers' connections cannot use up the authority's rate limits.
func (k *Keeper) choose(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	switch now := k.state.Load(); {
	case hello.ServerName == discovery.ServerName:
		return &k.local, nil
	case k.authority != nil && slices.Equal(hello.SupportedProtos, []string{acme.ALPNProto}):
		return k.authority.manager.GetCertificate(hello)
	case now.served == nil:
		return nil, errors.New(now.problem)
	default:
		return now.served, nil
	}
}

// LocalCertificate returns, in PEM, the certificate that is served under discovery.ServerName.
func (k *Keeper) LocalCertificate() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: k.local.Certificate[0]}))
}

// Run looks for a renewed certificate at each interval until ctx ends. Connections that are open stay open.
func (k *Keeper) Run(ctx context.Context, interval time.Duration, log *slog.Logger) {
	for failures := 0; ; {
		var cert *tls.Certificate
		var err error
		wait := interval
		if k.authority == nil {
			cert, err = k.files.load()
		} else if cert, err = k.authority.load(ctx); err != nil {
			wait = min(firstRetry<<min(failures, 8), longestRetry)
			failures++
		}
		if ctx.Err() != nil {
			return
		}
		if k.record(cert, err, log); !clock.Sleep(ctx, wait) {
			return
		}
	}
}

// record starts serving cert. After an error, the earlier certificate stays.
func (k *Keeper) record(cert *tls.Certificate, err error, log *slog.Logger) {
	old := k.state.Load()
	if err != nil {
		if k.state.Store(&state{old.served, err.Error()}); old.problem != err.Error() {
			log.Warn("no new TLS certificate could be loaded", "problem", err.Error())
		}
		return
	}
	if k.state.Store(&state{served: cert}); old.served == nil || !old.served.Leaf.Equal(cert.Leaf) {
		log.Info("serving a new TLS certificate", "expires", cert.Leaf.NotAfter)
	}
}

// Covers reports whether the certificate is for a host name.
func (k *Keeper) Covers(name string) bool {
	served := k.state.Load().served
	return served != nil && served.Leaf.VerifyHostname(name) == nil
}

// Status describes the certificate.
func (k *Keeper) Status() *protocol.TLS {
	now := k.state.Load()
	status := &protocol.TLS{ACME: k.authority != nil, Problem: now.problem}
	if now.served == nil {
		return status
	}
	leaf := now.served.Leaf
	status.Expires, status.Fingerprint = leaf.NotAfter, protocol.Fingerprint(leaf.Raw)
	status.SelfSigned = slices.Equal(leaf.RawIssuer, leaf.RawSubject)
	status.Names = slices.DeleteFunc(slices.Clone(leaf.DNSNames), func(name string) bool { return strings.Contains(name, "*") })
	for _, ip := range leaf.IPAddresses {
		address, _ := netip.AddrFromSlice(ip)
		status.Names = append(status.Names, address.Unmap().String())
	}
	return status
}
