// Package emailtest has a mail service for tests, and a person's mail client that works with it or with real servers.
package emailtest

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/emersion/go-imap/v2"
	"github.com/emersion/go-imap/v2/imapserver"
	"github.com/emersion/go-imap/v2/imapserver/imapmemserver"
	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"

	"chela/internal/testkit/check"
)

// The service's name in Authentication-Results, its users, and the password of each.
const (
	AuthservID = "mx.chela.test"
	Assistant  = "assistant@chela.test"
	Owner      = "owner@home.test"
	Stranger   = "stranger@elsewhere.test"
	Password   = "mail-password-0123"
)

// Service is where a mail service listens, as host:port.
type Service struct{ IMAP, SMTP string }

// Server is a mail service in this process. It takes mail only from users who have signed in, and only for its own users. As the
// service in scripts/real/mail does, it reports a DMARC pass if a mail's From line names the user who sent it.
type Server struct {
	Service
	Users map[string]*imapmemserver.User

	imap *imapserver.Server
	smtp *smtp.Server

	mu       sync.Mutex
	sessions map[*imapserver.Conn]bool
	refusal  *smtp.SMTPError
}

// Options change what a Server offers.
type Options struct {
	TLS      *tls.Config // if set, it is required
	Implicit bool        // TLS comes first, and not by STARTTLS
	MaxBytes int64
}

// Start serves until the test ends.
func Start(t testing.TB, o Options) *Server {
	s := &Server{Users: map[string]*imapmemserver.User{}, sessions: map[*imapserver.Conn]bool{}}
	memory, quiet := imapmemserver.New(), log.New(io.Discard, "", 0)
	for _, name := range []string{Assistant, Owner, Stranger} {
		s.Users[name] = imapmemserver.NewUser(name, Password)
		check.Must(t, s.Users[name].Create("INBOX", nil))
		memory.AddUser(s.Users[name])
	}
	s.imap = imapserver.New(&imapserver.Options{
		TLSConfig: o.TLS, InsecureAuth: o.TLS == nil, Logger: quiet,
		NewSession: func(conn *imapserver.Conn) (imapserver.Session, *imapserver.GreetingData, error) {
			s.locked(func() { s.sessions[conn] = true })
			return imapSession{memory.NewSession(), func() { s.locked(func() { delete(s.sessions, conn) }) }}, nil, nil
		},
	})
	s.smtp = smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) { return &smtpSession{server: s}, nil }))
	s.smtp.TLSConfig, s.smtp.AllowInsecureAuth, s.smtp.MaxMessageBytes, s.smtp.ErrorLog = o.TLS, o.TLS == nil, o.MaxBytes, quiet
	serve := func(on func(net.Listener) error) string {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		check.Must(t, err)
		if o.Implicit {
			listener = tls.NewListener(listener, o.TLS)
		}
		go func() { _ = on(listener) }()
		t.Cleanup(func() { _ = listener.Close() })
		return listener.Addr().String()
	}
	s.IMAP, s.SMTP = serve(s.imap.Serve), serve(s.smtp.Serve)
	t.Cleanup(s.Close)
	return s
}

func (s *Server) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

// Close stops both servers.
func (s *Server) Close() { _, _ = s.imap.Close(), s.smtp.Close() }

// Drop cuts every IMAP connection.
func (s *Server) Drop() {
	s.locked(func() {
		for conn := range s.sessions {
			_ = conn.NetConn().Close()
		}
	})
}

// Connections counts the IMAP connections.
func (s *Server) Connections() (n int) {
	s.locked(func() { n = len(s.sessions) })
	return n
}

// RefuseNext makes the SMTP server answer the next mail's content with a code.
func (s *Server) RefuseNext(code int) {
	s.locked(func() { s.refusal = &smtp.SMTPError{Code: code, Message: "not this one"} })
}

// Deliver puts a mail into a user's inbox as it is.
func (s *Server) Deliver(user, raw string) error {
	_, err := s.Users[user].Append("INBOX", bytes.NewReader([]byte(raw)), &imap.AppendOptions{})
	return err
}

type imapSession struct {
	imapserver.Session
	ended func()
}

func (s imapSession) Close() error {
	defer s.ended()
	return s.Session.Close()
}

// Idle also reports mail that came just before it began, as Dovecot does and the library's server does not.
func (s imapSession) Idle(updates *imapserver.UpdateWriter, stop <-chan struct{}) error {
	for tick := time.Tick(5 * time.Millisecond); ; {
		if err := s.Poll(updates, true); err != nil {
			return err
		}
		select {
		case <-stop:
			return nil
		case <-tick:
		}
	}
}

type smtpSession struct {
	server   *Server
	user, to string
}

func (*smtpSession) Reset()                   {}
func (*smtpSession) Logout() error            { return nil }
func (*smtpSession) AuthMechanisms() []string { return []string{sasl.Plain} }

func (s *smtpSession) Auth(string) (sasl.Server, error) {
	return sasl.NewPlainServer(func(_, user, password string) error {
		if s.server.Users[user] == nil || password != Password {
			return smtp.ErrAuthFailed
		}
		s.user = user
		return nil
	}), nil
}

func (s *smtpSession) Mail(string, *smtp.MailOptions) error {
	if s.user == "" {
		return smtp.ErrAuthRequired
	}
	return nil
}

func (s *smtpSession) Rcpt(to string, _ *smtp.RcptOptions) error {
	if s.to = to; s.server.Users[to] == nil {
		return &smtp.SMTPError{Code: 550, Message: "no such user"}
	}
	return nil
}

func (s *smtpSession) Data(content io.Reader) error {
	raw, err := io.ReadAll(content)
	var refusal *smtp.SMTPError
	if s.server.locked(func() { refusal, s.server.refusal = s.server.refusal, nil }); refusal != nil {
		return refusal
	}
	m, unreadable := Parse(raw)
	if err = errors.Join(err, unreadable); err != nil {
		return err
	}
	result := "fail"
	if m.From == s.user {
		result = "pass"
	}
	_, domain, _ := strings.Cut(m.From, "@")
	return s.server.Deliver(s.to, fmt.Sprintf("Return-Path: <%s>\r\nAuthentication-Results: %s; dmarc=%s header.from=%s\r\nReceived: by %[2]s with ESMTPA\r\n%[5]s",
		s.user, AuthservID, result, domain, raw))
}
