package config

import (
	"strings"
	"testing"

	"chela/internal/testkit/check"
)

func TestTheSettingsForOtherDevicesAreReadAsPeopleWriteThem(t *testing.T) {
	load := func(members string) (*Config, []Finding) {
		return NewValidator(Env{"HOME": t.TempDir()}, BuiltIn, nil).Load("{gateway: {" + members + "}}")
	}
	cfg, problems := load(`tls: {acme: {domain: " Bücher.Example. "}}, tailscale: {mode: "Serve"},
		remote: {tlsFingerprint: "sha256 Fingerprint=AB` + strings.Repeat(":AB", 31) + `"}`)
	check.Equal(t, len(problems), 0, problems)
	g := cfg.Gateway
	check.EqualText(t, []any{g.TLS.Enabled, g.TLS.ACME.Domain, g.Tailscale.Mode}, "[true xn--bcher-kva.example serve]")
	check.Equal(t, g.Remote.TLSFingerprint, strings.Repeat("ab", 32))

	for members, want := range map[string]string{
		`tls: {acme: {domain: "https://a.example"}}`:                           "one domain name",
		`tls: {acme: {domain: "*.a.example"}}`:                                 "one domain name",
		`tls: {acme: {domain: "192.0.2.1"}}`:                                   "one domain name",
		`tls: {certPath: "c", acme: {domain: "a.example"}}`:                    "a certificate of your own",
		`tls: {acme: {domain: "a.example", directoryUrl: "http://a.example"}}`: "https://",
		`publicOrigin: "a.example"`:                                            "must look like",
		`publicOrigin: "https://a.example/chela"`:                              "no path",
		`remote: {tlsFingerprint: "ab"}`:                                       "64 hexadecimal digits",
	} {
		_, problems := load(members)
		check.Contains(t, problems, want)
	}
}
