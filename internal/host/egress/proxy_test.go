package egress

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"runtime"
	"strings"
	"testing"

	"chela/internal/base/proxy"
	"chela/internal/store"
	"chela/internal/testkit/check"
)

func TestPublicHostsAreReachedAtTheAddressThatWasChecked(t *testing.T) {
	r := newRig(t, Policy{}, nil)
	check.Contains(t, r.do("POST http://site.test/a?b;c data", "X-Forwarded-For: 1.2.3.4", "Proxy-Authorization: mine"), "200 OK", "reached")
	check.Contains(t, r.do("GET https://site.test/"), "reached")
	check.Contains(t, r.requests.String(), "POST /a?b;c", "Host: site.test\r", "X-Forwarded-For: 1.2.3.4\r", "data")
	check.Omits(t, r.requests.String(), "mine")
	check.Equal(t, r.lookups.String()+r.dials.String(), "site.test\n93.184.216.34:80\n93.184.216.34:443\n")
	check.Contains(t, r.do("GET https://unknown.test/"), "could not be resolved")
	check.Equal(t, r.refused(), "")
}

func TestPrivateHostsNeedAGrant(t *testing.T) {
	r := newRig(t, Policy{}, nil)
	for host := range strings.FieldsSeq("127.0.0.1:81 localhost 0.0.0.0 10.1.2.3 [::1] [::ffff:7f00:1] 0x7f.1 inner.test") {
		check.Contains(t, r.do("GET http://"+host), "is blocked: it is a private", BlockedHeader)
		check.Contains(t, r.do("GET https://"+host), "is blocked: it is a private")
	}
	check.Equal(t, r.dials.String(), "")
	cursor := r.Cursor()
	check.Contains(t, r.do("GET http://localhost:82"), "502", "no server of this session", "unexpected EOF")
	check.EqualText(t, r.RefusedSince(cursor), []*BlockedError{{Host: Host{Name: "localhost", Port: 82}, Reason: Private}})
	r.change(func(p *Policy) { p.Allowed = hosts("inner.test localhost:81") })
	check.Contains(t, r.do("GET https://inner.test"), "reached")
	check.Contains(t, r.do("GET http://127.0.0.1:81"), "reached")
}

func TestAMarkedSessionDoesNotEvenResolveAnotherHost(t *testing.T) {
	r := newRig(t, Policy{Marked: true, Named: hosts("friend.test inner.test")}, nil)
	check.Contains(t, r.do("POST http://data.evil.test/ data"), "403", "data.evil.test:80 is blocked")
	check.Contains(t, r.do("GET https://data.evil.test/"), "data.evil.test:443 is blocked")
	check.Equal(t, r.lookups.String()+r.dials.String(), "")
	check.Contains(t, r.do("POST https://friend.test/ data"), "reached")
	check.Contains(t, r.do("GET https://inner.test/"), "private")
	check.Equal(t, r.refused(), "data.evil.test:80 marked\ndata.evil.test:443 marked\ninner.test:443 private\n")
}

func TestATunnelCannotNameAnotherHost(t *testing.T) {
	r := newRig(t, Policy{Marked: true, Allowed: hosts("friend.test")}, nil)
	secure := func(host, name string, protocols ...string) net.Conn {
		return tls.Client(r.connect(host), &tls.Config{ServerName: name, RootCAs: r.roots, NextProtos: protocols})
	}
	attempts := []func() string{
		func() string { return exchange(secure("friend.test:443", "evil.test"), get("evil.test")) },
		func() string { return exchange(secure("friend.test:9443", "evil.test"), get("evil.test")) },
		func() string { return exchange(r.connect("friend.test:80"), get("evil.test")) },
		func() string { return exchange(r.connect("friend.test:81"), get("evil.test")) },
	}
	if runtime.GOOS != "darwin" {
		attempts = append(attempts,
			func() string { return exchange(secure("friend.test:443", "friend.test"), get("evil.test")) },
			func() string {
				return exchange(secure("friend.test:9443", "friend.test", "http/1.1"), get("evil.test"))
			},
			func() string {
				return exchange(r.connect("friend.test:80"), strings.Replace(get("friend.test"), "/leak", "http://evil.test/leak", 1))
			})
	}
	for i, attempt := range attempts {
		cursor := r.Cursor()
		check.Omits(t, attempt(), "reached")
		if refused := r.RefusedSince(cursor); len(refused) != 1 || refused[0].Reason != Mismatch {
			t.Errorf("attempt %d: refused %v", i, refused)
		}
	}
	check.Equal(t, r.requests.String(), "")
	check.Contains(t, exchange(secure("friend.test:443", "friend.test"), get("FRIEND.test")), "reached")
	check.Contains(t, exchange(secure("friend.test:9443", "friend.test"), get("friend.test")), "reached")
}

func TestATunnelCarriesAnyProtocol(t *testing.T) {
	r := newRig(t, Policy{Marked: true, Allowed: hosts("mail.test")}, nil)
	r.serveAt("93.184.216.34:25", func(conn net.Conn) {
		fmt.Fprintln(conn, "220 ready")
		sent, _ := io.ReadAll(conn)
		fmt.Fprintf(conn, "got %s", sent)
	})
	conn := r.connect("mail.test:25")
	reader := bufio.NewReader(conn)
	greeting, err := reader.ReadString('\n')
	fmt.Fprint(conn, "G")
	check.Must(t, err, writerOf(conn).(*net.TCPConn).CloseWrite())
	rest, _ := io.ReadAll(reader)
	check.Equal(t, greeting+string(rest), "220 ready\ngot G")
}

func TestTheMarkClosesTunnelsThatAreNoLongerAllowed(t *testing.T) {
	r := newRig(t, Policy{Allowed: hosts("friend.test")}, nil)
	r.serveAt("93.184.216.34:7", echo)
	alive := func(conn net.Conn) bool {
		fmt.Fprint(conn, "x")
		_, err := conn.Read(make([]byte, 1))
		return err == nil
	}
	friend, stranger, registry := r.connect("friend.test:7"), r.connect("evil.test:7"), r.connect("pypi.org:443")
	check.Equal(t, alive(friend) && alive(stranger), true)
	r.change(func(p *Policy) { p.Marked = true })
	r.Recheck()
	check.Equal(t, alive(stranger) || alive(registry), false)
	check.Equal(t, alive(friend), true)
	check.Contains(t, r.refused(), "evil.test:7 marked", "pypi.org:443 download-only")

	r.change(func(p *Policy) { p.Allowed = nil })
	check.Eventually(t, "the tunnel closes without a call of Recheck", func() bool { return !alive(friend) })
}

func TestConnectionsAreBoundedAndGivenBack(t *testing.T) {
	r := newRig(t, Policy{}, nil)
	r.tunnels.Add(maxConns)
	check.Omits(t, r.do("GET https://site.test/"), "reached")
	r.tunnels.Add(-maxConns)
	r.conns.Add(maxConns + 1)
	check.Omits(t, r.do("GET http://site.test/"), "reached")
	r.conns.Add(-maxConns - 1)
	r.change(func(p *Policy) { p.Secrets = []Secret{shopKey} })
	for _, address := range []string{"http://site.test/", "https://site.test/", "https://shop.test/", "https://shop.test:9443/"} {
		check.Contains(t, r.do("GET "+address), "reached")
	}
	check.Eventually(t, "every connection is given back", func() bool { return r.conns.Load() == 0 && r.tunnels.Load() == 0 })
}

func TestRegistriesAreForDownloadsOnly(t *testing.T) {
	r := newRig(t, Policy{Marked: true, Registries: []string{"inner.registry.test:8443"}, Named: hosts("named.test")}, func(w http.ResponseWriter, req *http.Request) {
		switch {
		case strings.HasSuffix(req.URL.Path, "big.zip"):
			http.Redirect(w, req, "https://storage.googleapis.com/file?signed", http.StatusFound)
		case strings.HasSuffix(req.URL.Path, "away.zip"):
			http.Redirect(w, req, "https://evil.test/leak", http.StatusFound)
		default:
			fmt.Fprint(w, "reached")
		}
	})
	for address := range strings.FieldsSeq(`registry.npmjs.org/@scope%2flookup pypi.org/simple/lookup/ inner.registry.test:8443/a/b-1.0.tgz
		proxy.golang.org/github.com/!a/b/@v/list proxy.golang.org/named.test/a/@latest proxy.golang.org/sumdb/sum.golang.org/supported
		sum.golang.org/lookup/golang.org/x/net@v0.1.0 sum.golang.org/tile/8/0/x001/234.p/5 proxy.golang.org/github.com/a/b/@v/big.zip`) {
		answer := r.do("GET https://"+address, "Authorization: leak", "Cookie: leak", "User-Agent: leak", "X-Other: leak", "Accept: a/b")
		check.Contains(t, address+answer, "reached")
	}
	check.Contains(t, r.requests.String(), "/@scope%2flookup", "Accept: a/b", "/file?signed")
	check.Contains(t, r.do("GET https://proxy.golang.org/github.com/a/b/@v/away.zip"), "302")
	for _, line := range []string{
		"PUT https://registry.npmjs.org/leak data", "POST http://pypi.org/leak", "GET https://pypi.org/ leak", "GET https://pypi.org/?leak",
		"DELETE https://inner.registry.test:8443/leak", "GET https://pypi.org/" + strings.Repeat("leak", 200), "GET https://pypi.org/a%3Fleak",
		"GET https://pypi.org//evil.test/leak", "GET https://pypi.org:8443/leak", "GET https://storage.googleapis.com/leak",
		"GET https://proxy.golang.org/evil.test/leak/@v/list", "GET https://proxy.golang.org/leak.evil.test/%40latest",
		"GET https://proxy.golang.org/github.com/../evil.test/leak/@v/list", "GET https://sum.golang.org/lookup/evil.test/leak@v1.0.0",
		"GET https://proxy.golang.org/sumdb/sum.golang.org/lookup/evil.test/leak@v1.0.0", "GET https://inner.registry.test:8443/go/evil.test/leak/@v/list",
	} {
		check.Contains(t, line+r.do(line), "is blocked")
	}
	check.Omits(t, exchange(r.connect("pypi.org:443"), "leak\r\n\r\n"), "reached")
	check.Omits(t, r.requests.String()+r.lookups.String(), "leak", "evil")
	check.Contains(t, r.refused(), "registry.npmjs.org:443 download-only", "evil.test:443 marked")

	r.change(func(p *Policy) { p.Marked = false })
	check.Contains(t, r.do("PUT https://registry.npmjs.org/mine data"), "reached")
	check.Contains(t, r.do("GET https://inner.registry.test:8443/a"), "reached")
	check.Contains(t, r.do("PUT https://inner.registry.test:8443/a data"), "downloads only")
}

func TestTheUsersOwnProxyIsObeyed(t *testing.T) {
	upstream := proxy.Settings{HTTP: "http://ada:pass%2Fword@corp.test:3128", HTTPS: "http://ada:pass%2Fword@corp.test:3129", NoProxy: "direct.test"}
	r := newRig(t, Policy{Upstream: upstream, Secrets: []Secret{shopKey}}, nil)
	second := newRig(t, Policy{}, nil, func(o *ProxyOptions) { o.Password = "pass/word" })
	second.others["93.184.216.34:443"] = r.address // a tunnel there shows that it was opened
	r.others["corp.test:3128"], r.others["corp.test:3129"] = second.address, second.address

	check.Contains(t, second.do("GET http://site.test/"), "407")
	check.Contains(t, r.do("GET http://site.test/one"), "reached")
	check.Contains(t, exchange(r.connect("site.test:443"), get("site.test")), "this is a proxy")
	check.Contains(t, r.do("GET http://unknown.test/"), "could not be resolved")
	check.Contains(t, second.lookups.String(), "unknown.test")
	check.Contains(t, r.do("GET http://direct.test/two"), "reached")
	check.Contains(t, r.do("GET http://inner.test/"), "private")
	check.Contains(t, second.requests.String(), "/one")
	check.Omits(t, second.requests.String()+second.lookups.String(), "/two", "inner")

	r.change(func(p *Policy) { p.Upstream.HTTPS = "http://ada:wrong-word@corp.test:3129" })
	answer := r.do("GET https://shop.test/")
	check.Contains(t, answer, "through the proxy corp.test:3129: it answered 407")
	env, err := r.Env([]string{"HTTPS_PROXY=" + upstream.HTTPS, "npm_config_proxy=" + upstream.HTTP, "NO_PROXY=direct.test",
		"JAVA_TOOL_OPTIONS=-Xmx1g -Dhttps.proxyPassword=pass%2Fword"}, r.address)
	check.Must(t, err)
	check.Omits(t, answer+strings.Join(env, " "), "wrong-word", "pass%2F", "direct.test")
	check.Contains(t, strings.Join(env, " "), "-Xmx1g")
}

// ownServer is a session's network with one server.
type ownServer struct {
	port    int
	address string
}

func (s ownServer) Dial(_ context.Context, port int) (net.Conn, error) {
	if port != s.port {
		return nil, net.ErrClosed
	}
	return net.Dial("tcp", s.address)
}

func TestTheSessionsOwnServersComeFirstAndGetNoSecret(t *testing.T) {
	own := check.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) { fmt.Fprint(w, "mine ", req.Header.Get("X-Key")) }))
	key := Secret{Name: "KEY", Value: value, Hosts: hosts("localhost:3000")}
	r := newRig(t, Policy{Marked: true, Secrets: []Secret{key}}, nil, func(o *ProxyOptions) { o.Inside = ownServer{3000, own.Listener.Addr().String()} })
	check.Contains(t, r.do("GET http://127.0.0.1:3000/", "X-Key: "+key.Placeholder()), "mine "+key.Placeholder())
	check.Contains(t, exchange(r.connect("app.localhost:3000"), get("any.test")), "mine")
	check.Contains(t, r.do("GET http://localhost:3001/"), "is blocked")
	check.Equal(t, r.dials.String(), "")
}

// namespace stands in for a session's network with sockets of the test's own.
type namespace struct {
	testing.TB
	addresses map[string]string
}

func (n namespace) Serve(address string, serve func(net.Listener)) error {
	l := listen(n)
	n.addresses[address] = l.Addr().String()
	go serve(l)
	return nil
}

func (n namespace) ServePacket(address string, serve func(net.PacketConn)) error {
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	check.Must(n, err)
	n.Cleanup(func() { _ = conn.Close() })
	n.addresses[address] = conn.LocalAddr().String()
	go serve(conn)
	return nil
}

func TestProgramsThatIgnoreTheProxyFollowTheSameRules(t *testing.T) {
	r := newRig(t, Policy{Marked: true, Allowed: hosts("localhost:5432 friend.test"), Secrets: []Secret{shopKey}}, nil)
	ns := namespace{t, map[string]string{}}
	check.Must(t, r.Attach(ns))
	resolver := &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("udp", ns.addresses[resolverAddress])
	}}
	r.client.Transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: r.roots}, DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			name, port, _ := net.SplitHostPort(address)
			found, err := resolver.LookupHost(ctx, name)
			if err != nil {
				return nil, err
			}
			return net.Dial("tcp", ns.addresses[net.JoinHostPort(found[0], port)])
		}}
	check.Contains(t, r.do("GET https://shop.test/", "X-Key: "+shopKey.Placeholder()), "reached")
	check.Contains(t, r.requests.String(), value)
	check.Contains(t, r.do("GET http://friend.test/"), "reached")
	check.Contains(t, r.do("GET http://127.0.0.1:5432/"), "reached")
	check.Contains(t, r.do("GET https://evil.test/"), "403", "evil.test:443 is blocked")
	check.Contains(t, r.do("GET http://evil.test/"), "403", "evil.test:80 is blocked")
	check.Omits(t, r.lookups.String(), "evil")
}

func TestAnOpaqueProxyOpensNoTLS(t *testing.T) {
	var failed check.Buffer
	r := newRig(t, Policy{Marked: true, Named: hosts("friend.test"), Secrets: []Secret{shopKey}}, nil, func(o *ProxyOptions) {
		o.Opaque, o.OnError = true, func(h Host, _ error) { fmt.Fprintln(&failed, h) }
	})
	r.client.Transport.(*http.Transport).TLSClientConfig.RootCAs = r.service.trust.roots
	check.Contains(t, r.do("GET https://friend.test/"), "reached")
	check.Contains(t, r.do("GET https://shop.test/")+r.do("GET https://pypi.org/"), "shop.test:443 is blocked", "pypi.org:443 is blocked")
	check.Equal(t, failed.String(), "shop.test:443\npypi.org:443\n")
}

func TestHostsAreRecordedWithinABound(t *testing.T) {
	db, err := store.Open(t.Context(), t.TempDir(), store.Options{})
	check.Must(t, err)
	defer db.Close()
	r := newRig(t, Policy{}, nil, func(o *ProxyOptions) { o.Session = "main" })
	r.service.opts.Store = db
	for range 2 {
		r.do("GET http://site.test/")
		r.do("GET http://inner.test/")
		r.service.Flush()
	}
	for i := range 3 * maxUnsaved {
		r.report(Host{}, &BlockedError{Host: HostOf(&url.URL{Host: fmt.Sprintf("n%d.test", i)}), Reason: Marked})
	}
	r.service.Flush()
	uses, err := db.HostUses(t.Context(), "main")
	check.Must(t, err)
	check.Equal(t, len(uses), maxUnsaved+2)
	check.Contains(t, fmt.Sprint(uses), "site.test:80 2 0", "inner.test:80 0 2")
	check.Equal(t, len(r.RefusedSince(0)), maxRefusals)
}

func BenchmarkDownload(b *testing.B) {
	const size = 64 << 20
	chunk := []byte(strings.Repeat("some text, which is to be searched for a secret. 0123456789 abc\n", 1<<12))
	for _, c := range [][2]string{{"http", "http://site.test"}, {"tunnel", "https://site.test"}, {"masked", "https://shop.test"}} {
		b.Run(c[0], func(b *testing.B) {
			r := newRig(b, Policy{Secrets: []Secret{shopKey}}, func(w http.ResponseWriter, _ *http.Request) {
				for range size / len(chunk) {
					_, _ = w.Write(chunk)
				}
			})
			b.SetBytes(size)
			for b.Loop() {
				answer, err := r.client.Get(c[1])
				check.Must(b, err)
				n, err := io.Copy(io.Discard, answer.Body)
				check.Must(b, err, answer.Body.Close())
				check.Equal(b, n, size)
			}
		})
	}
}
