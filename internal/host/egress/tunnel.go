package egress

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

// connect answers a CONNECT request.
func (p *Proxy) connect(w http.ResponseWriter, r *http.Request) {
	client, pending, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	h := HostOf(&url.URL{Scheme: "https", Host: r.URL.Host})
	client = unread(client, buffered(pending.Reader))
	p.startTunnel(client, func() {
		p.tunnel(client, h, func(err error) {
			if err == nil {
				fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
				return
			}
			// Most clients show only the status line of a refused tunnel, so the reason goes there too.
			status, reason, text := failure(h, err)
			header := ""
			if reason != "" {
				header = BlockedHeader + ": " + string(reason) + "\r\n"
			}
			fmt.Fprintf(client, "HTTP/1.1 %d %s\r\n%sContent-Length: %d\r\nConnection: close\r\n\r\n%[2]s\n", status, text, header, len(text)+1)
		})
	})
}

// tunnel joins a client to a host, and closes the client when it is done. It first tells answer whether the host can
// be reached. Where the rules depend on what is inside the tunnel, it hands the client to the proxy's HTTP server.
func (p *Proxy) tunnel(client net.Conn, h Host, answer func(error)) {
	scheme := "https"
	if h.Port == 80 {
		scheme = "http"
	}
	to, err := p.route(p.ctx, h, scheme)
	if err == nil && p.mustRead(to) {
		answer(nil)
		p.read(client, h)
		return
	}
	ctx, server := p.ctx, net.Conn(nil)
	if err == nil {
		var done func()
		ctx, done = p.track(ctx, to)
		defer done()
		server, err = p.dial(ctx, to)
	}
	if err != nil || to.inside == nil {
		p.report(h, err)
	}
	if answer(err); err != nil {
		_ = client.Close()
		return
	}
	if rest := p.relay(ctx, to, client, server); rest != nil {
		p.read(rest, h)
	}
}

// relay copies between a client and a server until both are done. If the client's first bytes show that the proxy
// has to read its requests, relay closes only the server, and returns the client with those bytes put back.
func (p *Proxy) relay(ctx context.Context, to *route, client, server net.Conn) (toRead net.Conn) {
	closeBoth := func() { _, _ = client.Close(), server.Close() }
	defer context.AfterFunc(ctx, closeBoth)()
	var withdrawn atomic.Bool
	answered := make(chan struct{})
	go func() { // this starts at once, since in some protocols the server speaks first
		defer close(answered)
		if _, err := io.Copy(writerOf(client), server); !withdrawn.Load() {
			finishWriting(client, err)
		}
	}()
	first, whole := sniff(client)
	if to.inside == nil {
		to.policy = p.opts.Policy() // the session may have been marked while the client was silent
	}
	switch {
	case p.wantsToRead(to, first):
		withdrawn.Store(true)
		_ = server.Close()
		<-answered
		return whole
	case to.policy.Marked && !first.names(to.host):
		p.report(to.host, &BlockedError{Host: to.host, Reason: Mismatch, Detail: first.serverName})
		closeBoth()
	default:
		_, err := io.Copy(writerOf(server), whole)
		finishWriting(server, err)
	}
	<-answered
	closeBoth()
	return nil
}

// checksHostHeader reports whether the Host header of a route's requests matters. Public hosts share servers, at a
// CDN for one, and that header picks among them. Go programs on macOS cannot be told to trust the proxy's
// certificates, so there only the TLS name is checked.
func (r *route) checksHostHeader() bool {
	return r.policy.Marked && r.isPublic() && runtime.GOOS != "darwin"
}

// mustRead reports whether the proxy reads a tunnel whatever it begins with.
func (p *Proxy) mustRead(to *route) bool {
	webPort := listed("80 443 8080 8443 8880 2052 2053 2082 2083 2086 2087 2095 2096", strconv.Itoa(to.host.Port))
	return !p.opts.Opaque && (to.registry != nil || webPort && (to.secrets != nil || to.checksHostHeader()))
}

// wantsToRead reports whether the proxy reads a tunnel that began in this way.
func (p *Proxy) wantsToRead(to *route, first opening) bool {
	offersHTTP := slices.Contains(first.protocols, "h2") || slices.Contains(first.protocols, "http/1.1")
	switch {
	case first.isHTTP:
		return to.secrets != nil || to.policy.Marked
	case !first.isTLS || p.opts.Opaque:
		return false
	case to.secrets != nil:
		return offersHTTP || first.protocols == nil
	}
	return p.mustRead(to) || offersHTTP && to.checksHostHeader()
}

// read serves the HTTP requests in a tunnel to h, with or without TLS.
func (p *Proxy) read(client net.Conn, h Host) {
	unhook := context.AfterFunc(p.ctx, func() { _ = client.Close() })
	defer unhook()
	_ = client.SetReadDeadline(time.Now().Add(2 * time.Minute))
	first, whole := sniff(client)
	_ = client.SetReadDeadline(time.Time{})
	if !first.names(h) {
		p.report(h, &BlockedError{Host: h, Reason: Mismatch, Detail: first.serverName})
		_ = client.Close()
		return
	}
	var conn net.Conn = &targetConn{whole, target{h, "http"}}
	if first.isTLS {
		conn = tls.Server(&targetConn{whole, target{h, "https"}}, &tls.Config{
			NextProtos:     []string{"h2", "http/1.1"},
			GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return p.service.trust.issue(h) },
		})
	}
	l := &oneConn{conn: conn}
	if _ = p.server.Serve(l); !l.taken { // Serve returns once it has taken the connection, or if it is closed
		_ = client.Close()
	}
}

// opening is what the first bytes of a connection say.
type opening struct {
	isHTTP, isTLS bool
	// unreadable is set for a TLS greeting that could not be parsed.
	unreadable bool
	serverName string
	protocols  []string
}

// names reports whether the connection names h, or no host.
func (o opening) names(h Host) bool {
	return !o.unreadable && (o.serverName == "" || h.Covers(Host{Name: o.serverName, Port: h.Port}))
}

// sniff reads the start of a connection, and returns the connection with those bytes put back.
func sniff(conn net.Conn) (first opening, whole net.Conn) {
	var seen bytes.Buffer
	reader := bufio.NewReader(io.TeeReader(conn, &seen))
	const tlsHandshake = 0x16
	if start, err := reader.Peek(1); err == nil && start[0] == tlsHandshake {
		first.isTLS, first.unreadable = true, true
		// The handshake fails on purpose, once the library has parsed the greeting.
		_ = tls.Server(readOnlyConn{conn, reader}, &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			first.serverName, first.protocols = HostOf(&url.URL{Host: hello.ServerName}).Name, hello.SupportedProtos
			first.unreadable = first.serverName == "" && hello.ServerName != ""
			return nil, io.EOF
		}}).Handshake()
	} else {
		first.isHTTP = beginsWithMethod(reader)
	}
	return first, unread(conn, seen.Bytes())
}

// beginsWithMethod reads only as far as the bytes can still be an HTTP method.
func beginsWithMethod(r *bufio.Reader) bool {
	methods := []string{"GET ", "HEAD ", "POST ", "PUT ", "PATCH ", "DELETE ", "OPTIONS ", "CONNECT ", "TRACE "}
	for n := 1; ; n++ {
		start, err := r.Peek(n)
		if err != nil || !slices.ContainsFunc(methods, func(m string) bool { return strings.HasPrefix(m, string(start)) }) {
			return false
		}
		if start[n-1] == ' ' {
			return true
		}
	}
}
