package egress

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"chela/internal/testkit/check"
)

const value = "s3cret/VALUE+0123456789"

var shopKey = Secret{Name: "SHOP_KEY", Value: value, Hosts: hosts("shop.test")}

func hosts(list string) Hosts { return ParseHosts(strings.Fields(list)) }

// rig is a proxy whose resolver is a table, and whose dialer reaches only the rig's own servers whatever it is asked
// for: the one with TLS for a port that ends in 443, and otherwise the plain one.
type rig struct {
	testing.TB
	*Proxy
	address string
	// lookups, dials and requests log what left the proxy.
	lookups, dials, requests check.Buffer
	client                   *http.Client
	roots                    *x509.CertPool
	env                      map[string]string

	mu     sync.Mutex
	policy Policy
	others map[string]string // further servers, by the address that is dialled
}

func newRig(t testing.TB, policy Policy, handler http.HandlerFunc, options ...func(*ProxyOptions)) *rig {
	r := &rig{TB: t, policy: policy, others: map[string]string{}}
	logged := http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		dump, _ := httputil.DumpRequest(req, req.ContentLength > 0 && req.ContentLength < 1000)
		fmt.Fprintf(&r.requests, "%s\n", dump)
		if handler == nil {
			fmt.Fprint(w, "reached")
			return
		}
		handler(w, req)
	})
	plain, secure := check.Serve(t, logged), httptest.NewUnstartedServer(logged)
	internet := NewService(Options{State: t.TempDir()})
	t.Cleanup(internet.Close)
	secure.EnableHTTP2, secure.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	secure.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}, GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		return internet.trust.issue(Host{Name: strings.TrimPrefix(hello.ServerName, "impostor.")})
	}}
	secure.StartTLS()
	t.Cleanup(secure.Close)
	trusted, _, err := internet.trust.bundles()
	check.Must(t, err)

	r.env = map[string]string{"SSL_CERT_FILE": trusted}
	service := NewService(Options{State: filepath.Join(t.TempDir(), "a state"), Getenv: func(name string) string { return r.env[name] }, Dialer: Dialer{
		Resolve: func(_ context.Context, _, name string) ([]netip.Addr, error) {
			fmt.Fprintln(&r.lookups, name)
			found := []netip.Addr{netip.MustParseAddr("93.184.216.34")}
			switch {
			case strings.HasPrefix(name, "inner."):
				found = append(found, netip.MustParseAddr("::ffff:10.0.0.1"))
			case strings.HasPrefix(name, "unknown."):
				return nil, errors.New("no such host")
			}
			return found, nil
		},
		Dial: func(_ context.Context, _, address string) (net.Conn, error) {
			fmt.Fprintln(&r.dials, address)
			r.mu.Lock()
			defer r.mu.Unlock()
			switch {
			case r.others[address] != "":
				return net.Dial("tcp", r.others[address])
			case strings.HasSuffix(address, "443"):
				return net.Dial("tcp", secure.Listener.Addr().String())
			}
			return net.Dial("tcp", plain.Listener.Addr().String())
		},
	}})
	t.Cleanup(service.Close)
	// The system's certificates are slow to parse, and no test needs them.
	r.roots = x509.NewCertPool()
	r.roots.AddCert(internet.trust.cert)
	service.trust.roots = r.roots.Clone()
	own, _, err := service.trust.authority()
	check.Must(t, err)
	r.roots.AddCert(own)

	opts := ProxyOptions{Policy: func() Policy {
		r.mu.Lock()
		defer r.mu.Unlock()
		return r.policy
	}}
	for _, option := range options {
		option(&opts)
	}
	r.Proxy = service.NewProxy(opts)
	t.Cleanup(r.Close)
	l := listen(t)
	r.address = l.Addr().String()
	r.Serve(l)
	r.client = &http.Client{
		Transport: &http.Transport{
			Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: r.address}), TLSClientConfig: &tls.Config{RootCAs: r.roots},
			DisableKeepAlives: true, DisableCompression: true,
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return r
}

func listen(t testing.TB) net.Listener {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check.Must(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return l
}

func (r *rig) change(edit func(*Policy)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	edit(&r.policy)
}

// serveAt has serve answer the connections that the proxy dials to address.
func (r *rig) serveAt(address string, serve func(net.Conn)) {
	l := listen(r)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.others[address] = l.Addr().String()
	go func() {
		for {
			conn, err := l.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				serve(conn)
			}()
		}
	}()
}

func echo(conn net.Conn) { _, _ = io.Copy(conn, conn) }

// do sends "METHOD URL [BODY]" with headers such as "Name: value". It returns the whole answer, or the error.
func (r *rig) do(line string, headers ...string) string {
	r.Helper()
	parts := append(strings.Fields(line), "")
	req, err := http.NewRequestWithContext(r.Context(), parts[0], parts[1], strings.NewReader(parts[2]))
	check.Must(r, err)
	for _, header := range headers {
		name, text, _ := strings.Cut(header, ": ")
		if req.Header.Set(name, text); name == "Host" {
			req.Host = text
		}
	}
	answer, err := r.client.Do(req)
	if err != nil {
		return err.Error()
	}
	defer answer.Body.Close()
	body, err := io.ReadAll(answer.Body)
	return fmt.Sprint(answer.Status, " ", answer.Header, " ", string(body), " ", answer.Trailer, " ", err)
}

// connect opens a tunnel, which must succeed.
func (r *rig) connect(host string) net.Conn {
	r.Helper()
	conn, err := net.Dial("tcp", r.address)
	check.Must(r, err)
	r.Cleanup(func() { _ = conn.Close() })
	fmt.Fprintf(conn, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n\r\n", host)
	reader := bufio.NewReader(conn)
	answer, err := http.ReadResponse(reader, &http.Request{Method: http.MethodConnect}) //nolint:bodyclose // The body is the tunnel.
	check.Must(r, err)
	check.Equal(r, answer.StatusCode, http.StatusOK, answer.Status)
	return unread(conn, buffered(reader))
}

// exchange writes a request to a connection, and returns all that comes back.
func exchange(conn net.Conn, request string) string {
	fmt.Fprint(conn, request)
	answer, err := io.ReadAll(conn)
	return fmt.Sprint(string(answer), " ", err)
}

func get(host string) string {
	return "GET /leak HTTP/1.1\r\nHost: " + host + "\r\nConnection: close\r\n\r\n"
}

func (r *rig) refused() (text string) {
	for _, e := range r.RefusedSince(0) {
		text += fmt.Sprintln(e.Host, e.Reason)
	}
	return text
}
