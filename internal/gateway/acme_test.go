package gateway

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"chela/internal/testkit/check"
)

const acmeDomain = "chela.example.com"

// pebble is Let's Encrypt's test authority. It finds every name at 127.0.0.1, and validates it on one port.
type pebble struct {
	directory, caPath string
	roots             *x509.CertPool // of the certificates that it issues
	log               check.Buffer
}

func startPebble(t *testing.T, validationPort, validSeconds int) *pebble {
	t.Helper()
	if os.Getenv("CHELA_TEST_PEBBLE") == "" {
		t.Skip("run scripts/test-real tls")
	}
	dir, p := t.TempDir(), &pebble{roots: x509.NewCertPool()}
	port, management, dns := check.FreePort(t), check.FreePort(t), fmt.Sprint("127.0.0.1:", check.FreePort(t))
	cert, key, own := check.Certificate(t, "localhost")
	p.directory, p.caPath = fmt.Sprintf("https://localhost:%d/dir", port), filepath.Join(dir, "cert.pem")
	check.WriteFile(t, p.caPath, cert)
	check.WriteFile(t, filepath.Join(dir, "key.pem"), key)
	check.WriteFile(t, filepath.Join(dir, "pebble.json"), fmt.Sprintf(`{"pebble": {"listenAddress": "127.0.0.1:%d", "managementListenAddress": "127.0.0.1:%d",
		"certificate": "cert.pem", "privateKey": "key.pem", "httpPort": %[3]d, "tlsPort": %[3]d, "certificateValidityPeriod": %[4]d}}`,
		port, management, validationPort, validSeconds))
	for _, line := range [][]string{
		{"pebble-challtestsrv", "-dns01", dns, "-defaultIPv6", "", "-http01", "", "-https01", "", "-tlsalpn01", "", "-management", fmt.Sprint("127.0.0.1:", check.FreePort(t))},
		{"pebble", "-config", "pebble.json", "-dnsserver", dns, "-strict"},
	} {
		cmd := exec.CommandContext(t.Context(), line[0], line[1:]...)
		cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, []string{"PEBBLE_VA_NOSLEEP=1", "PEBBLE_WFE_NONCEREJECT=0"}, &p.log, &p.log
		check.Must(t, cmd.Start())
		t.Cleanup(func() { _ = cmd.Wait() })
	}
	web := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: own}, DisableKeepAlives: true}}
	check.Eventually(t, "Pebble", func() bool {
		response, err := web.Get(fmt.Sprintf("https://localhost:%d/roots/0", management))
		if err != nil {
			return false
		}
		defer response.Body.Close()
		root, _ := io.ReadAll(response.Body)
		return p.roots.AppendCertsFromPEM(root) && strings.Contains(p.log.String(), "ACME directory available")
	})
	return p
}

// settings returns the config of a gateway on port that gets its certificate from p.
func (p *pebble) settings(port int) string {
	return fmt.Sprintf(`gateway: {port: %d, tls: {acme: {domain: %q, email: "me@example.com", directoryUrl: %q, caPath: %q}}}`,
		port, strings.ToUpper(acmeDomain), p.directory, p.caPath)
}

func TestRealACMERenewal(t *testing.T) {
	port := check.FreePort(t)
	r := start(t, startPebble(t, port, 15).settings(port))
	served := map[string]bool{"": true}
	check.Eventually(t, "a second certificate", func() bool {
		served[r.reach().TLS.Fingerprint] = true
		return len(served) > 2
	})
}

func TestRealACME(t *testing.T) {
	port := check.FreePort(t)
	p := startPebble(t, port, 90*24*60*60)
	settled := func(r *rig) {
		check.Eventually(t, "the authority's answer", func() bool { return !strings.Contains(r.reach().TLS.Problem, "being set up") })
	}

	unreachable := start(t, p.settings(check.FreePort(t)))
	settled(unreachable)
	check.Contains(t, unreachable.reach().TLS.Problem, "no certificate was issued", "port 443")
	check.Must(t, dial(unreachable.localTarget()))

	r := start(t, p.settings(port))
	settled(r)
	check.Equal(t, r.reach().TLS.Problem, "", p.log.String())
	check.Equal(t, r.reach().PublicURL, "https://"+acmeDomain)
	web := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: p.roots, ServerName: acmeDomain}}}
	check.Equal(t, send(t, web, fmt.Sprint("https://127.0.0.1:", port), "Host: "+acmeDomain), http.StatusOK)

	issued := r.reach().TLS.Fingerprint
	r.stop()
	r.stopped()
	r.Restart()
	r.serve()
	settled(r)
	check.Equal(t, r.reach().TLS.Fingerprint, issued, "after a restart")
	check.Equal(t, strings.Count(p.log.String(), "Issued certificate"), 1)
}
