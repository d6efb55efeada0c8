package migrate

import (
	"path/filepath"
	"testing"

	"chela/internal/testkit/check"
)

func TestTLSTailscaleAndMCPSignInsAreCarried(t *testing.T) {
	r := newRig(t, `{gateway: {bind: "lan", tls: {enabled: true, caPath: "certs/chain.pem"}, tailscale: {mode: "serve"}, auth: {allowTailscale: true}},
		mcp: {servers: {
			docs: {url: "https://docs.example/mcp", auth: "oauth", oauth: {scope: "docs.read"}},
			each: {url: "https://each.example/mcp", auth: "oauth", oauth: {identity: "per-requester"}},
		}}}`)
	for _, name := range []string{"gateway/tls/gateway-cert.pem", "gateway/tls/gateway-key.pem", "certs/chain.pem"} {
		r.theirs(name, name)
	}
	report, err := OpenClaw(t.Context(), Options{Env: r.env})
	check.Must(t, err)
	check.Matches(t, report, "chela mcp login docs", "!chela mcp login each", "allowTailscale", "!Failed")
	cfg := r.config()
	cert, key := cfg.Gateway.TLS.Files(r.state)
	check.EqualText(t, []any{cfg.Gateway.Bind, cfg.Gateway.TLS.Enabled, cfg.Gateway.Tailscale.Mode}, "[lan true serve]")
	check.Equal(t, cfg.Gateway.TLS.CAPath, filepath.Join(r.state, "certs", "chain.pem"))
	check.Contains(t, check.ReadFile(t, cert)+check.ReadFile(t, key)+check.ReadFile(t, cfg.Gateway.TLS.CAPath), "gateway-cert", "gateway-key", "chain")
	check.Equal(t, cfg.MCP.Servers["docs"].OAuth.Scope, "docs.read")
	check.Equal(t, cfg.MCP.Servers["each"].Enabled, false, "one account must not stand in for each sender's own")
}
