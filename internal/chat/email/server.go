package email

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"chela/internal/base/nethost"
)

const dialTimeout = 30 * time.Second

// security is how a connection is protected.
type security int

const (
	implicitTLS security = iota
	startTLS
	loopbackOnly // no TLS, which is why dial makes sure that the connection stays on this machine
)

// server is where IMAP or SMTP is spoken.
type server struct {
	host, port string
	security   security
	tls        *tls.Config
}

// parseServer reads the setting of a protocol, which is "imap" or "smtp". An empty setting gives the zero server.
func parseServer(protocol, setting string) (server, error) {
	text := strings.ToLower(strings.TrimSpace(setting))
	if text == "" {
		return server{}, nil
	}
	if !strings.Contains(text, "://") {
		text = "//" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || u.User != nil || strings.Trim(u.Path, "/") != "" || !slices.Contains([]string{"", protocol, protocol + "s"}, u.Scheme) {
		return server{}, fmt.Errorf("its %s setting is not a server; write it as %[1]s.example.com, with :PORT if that is not the usual one", protocol)
	}
	tlsPort, upgradePort := "993", "143"
	if protocol == "smtp" {
		tlsPort, upgradePort = "465", "587"
	}
	s := server{host: u.Hostname(), port: cmp.Or(u.Port(), tlsPort), tls: &tls.Config{ServerName: u.Hostname()}}
	if u.Scheme == protocol || u.Scheme == "" && s.port != tlsPort {
		s.port, s.security = cmp.Or(u.Port(), upgradePort), startTLS
		if u.Scheme == "" && nethost.Named(s.host, 0).IsLocalhost() {
			s.security = loopbackOnly
		}
	}
	return s, nil
}

func (s server) String() string { return net.JoinHostPort(s.host, s.port) }

// dial connects, with TLS if that comes first. The connection is closed when ctx ends, which the caller has to see to.
func (s server) dial(ctx context.Context) (net.Conn, error) {
	dialer := net.Dialer{Timeout: dialTimeout}
	conn, err := dialer.DialContext(ctx, "tcp", s.String())
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	switch peer, _ := conn.RemoteAddr().(*net.TCPAddr); {
	case s.security == implicitTLS:
		secured := tls.Client(conn, s.tls)
		return secured, secured.HandshakeContext(ctx)
	case s.security == loopbackOnly && !peer.IP.IsLoopback():
		return nil, fmt.Errorf("%s is not this machine, so it needs TLS", s.host)
	}
	return conn, nil
}
