package config

import (
	"cmp"
	"net/netip"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/net/idna"
)

// GatewayTLS makes the gateway's port speak HTTPS.
type GatewayTLS struct {
	Enabled      bool   `json:"enabled" doc:"Whether the port speaks HTTPS; true if acme.domain is set."`
	CertPath     string `json:"certPath" path:"true" doc:"The certificate and its chain, in PEM; gateway/tls/gateway-cert.pem in the state folder if unset."`
	KeyPath      string `json:"keyPath" path:"true" doc:"Its private key, in PEM; gateway/tls/gateway-key.pem in the state folder if unset."`
	CAPath       string `json:"caPath" path:"true" doc:"Intermediate certificates to send with it, if certPath lacks them."`
	AutoGenerate bool   `json:"autoGenerate" default:"true" doc:"Make a self-signed certificate if neither file exists."`
	ACME         ACME   `json:"acme"`
}

// ACME has a certificate issued and renewed by an authority such as Let's Encrypt.
type ACME struct {
	Domain       string `json:"domain" doc:"The name to get a certificate for. Setting it accepts the authority's terms of service."`
	Email        string `json:"email" doc:"A contact address for the authority."`
	DirectoryURL string `json:"directoryUrl" default:"https://acme-v02.api.letsencrypt.org/directory" doc:"The authority's ACME directory."`
	CAPath       string `json:"caPath" path:"true" doc:"The root certificate that a private authority's directory is verified by."`
}

// Tailscale publishes the gateway through the tailscale program.
type Tailscale struct {
	Mode string `json:"mode" default:"off" enum:"off,serve,funnel" doc:"serve publishes the gateway to your tailnet, and funnel to the whole internet."`
}

// Files returns the paths of the certificate and its key, given the state folder.
func (t GatewayTLS) Files(state string) (cert, key string) {
	dir := filepath.Join(state, "gateway", "tls")
	return cmp.Or(t.CertPath, filepath.Join(dir, "gateway-cert.pem")), cmp.Or(t.KeyPath, filepath.Join(dir, "gateway-key.pem"))
}

// finishReach checks the settings by which other machines reach the gateway.
func (l sectionLoader) finishReach() {
	gateway := &l.cfg.Gateway
	if n := l.root.find("gateway", "tls", "acme", "domain"); n != nil && gateway.TLS.ACME.Domain != "" {
		l.finishACME(n)
	}
	if n := l.root.find("gateway", "publicOrigin"); n != nil && gateway.PublicOrigin != "" {
		u, err := url.Parse(strings.TrimRight(strings.TrimSpace(gateway.PublicOrigin), "/"))
		if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Hostname() == "" || u.User != nil || u.Path+u.RawQuery+u.Fragment != "" {
			l.fail(n, "must look like https://chela.example.com, with no path")
		} else {
			gateway.PublicOrigin = u.Scheme + "://" + strings.ToLower(u.Host)
		}
	}
	if n := l.root.find("gateway", "remote", "tlsFingerprint"); n != nil && gateway.Remote.TLSFingerprint != "" {
		digits := regexp.MustCompile(`^\s*sha-?256( fingerprint)?[:=]?|[:\s]`).ReplaceAllString(strings.ToLower(gateway.Remote.TLSFingerprint), "")
		if gateway.Remote.TLSFingerprint = digits; len(digits) != 64 || strings.Trim(digits, "0123456789abcdef") != "" {
			l.fail(n, "must be a SHA-256 fingerprint of 64 hexadecimal digits, as `chela status` shows on the gateway's machine")
		}
	}
}

func (l sectionLoader) finishACME(domain *node) {
	t := &l.cfg.Gateway.TLS
	t.Enabled = t.Enabled || l.root.find("gateway", "tls", "enabled") == nil
	name, err := idna.Lookup.ToASCII(strings.TrimSuffix(strings.TrimSpace(t.ACME.Domain), "."))
	_, notIP := netip.ParseAddr(name)
	switch t.ACME.Domain = name; {
	case err != nil || notIP == nil || !strings.Contains(name, "."):
		l.fail(domain, "must be one domain name, such as chela.example.com")
	case t.CertPath+t.KeyPath+t.CAPath != "":
		l.fail(domain, "cannot be used with a certificate of your own; unset it, or gateway.tls.certPath, keyPath and caPath")
	case !strings.HasPrefix(t.ACME.DirectoryURL, "https://"):
		l.fail(domain, "needs an https:// address in gateway.tls.acme.directoryUrl")
	}
}
