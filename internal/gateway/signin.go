package gateway

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"chela/internal/api/protocol"
	"chela/internal/base/atomicfile"
	"chela/internal/base/secret"
	"chela/internal/gateway/authstate"
)

// A browser never stores the gateway's token or password. It presents that secret, or a ticket from `chela dashboard`,
// once, and gets its own key, which can be revoked.
const (
	browserPrefix = "chela-web-"
	ticketTTL     = 5 * time.Minute
	browserKeyTTL = 30 * 24 * time.Hour // Counted from the browser's last connection.
	maxBrowsers   = 100
)

// signIns guards the tickets, and the file of the browsers that are signed in.
type signIns struct {
	mu      sync.Mutex
	tickets expiries
}

// expiries maps the digests of keys or tickets to the times at which they expire.
type expiries map[string]time.Time

// add records a digest. It removes the expired entries, and the one that expires first if there are too many.
func (e expiries) add(digest string, ttl time.Duration) {
	maps.DeleteFunc(e, func(d string, _ time.Time) bool { return d == digest || !e.valid(d) })
	if len(e) >= maxBrowsers {
		delete(e, slices.MinFunc(slices.Collect(maps.Keys(e)), func(a, b string) int { return e[a].Compare(e[b]) }))
	}
	e[digest] = time.Now().Add(ttl)
}

func (e expiries) valid(digest string) bool { return time.Now().Before(e[digest]) }

// digestOf hashes a key together with the gateway's credential, so that changing the credential signs every browser
// out.
func (s *Server) digestOf(key string) string { return s.credential.Load().digestOf(key) }

func (c *credential) digestOf(key string) string {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(c.secret))
	return hex.EncodeToString(mac.Sum(nil))
}

func (s *Server) browsersPath() string {
	return filepath.Join(s.app.Config().Paths.State, authstate.BrowsersFile)
}

// browsers returns the keys of the signed-in browsers. It reads the file each time, so deleting the file takes effect
// at once. A damaged file counts as empty.
func (s *Server) browsers() expiries {
	var known expiries
	if data, err := os.ReadFile(s.browsersPath()); err != nil || json.Unmarshal(data, &known) != nil || known == nil {
		return expiries{}
	}
	return known
}

func (s *Server) changeBrowsers(change func(expiries)) error {
	s.signIns.mu.Lock()
	defer s.signIns.mu.Unlock()
	known := s.browsers()
	change(known)
	if err := atomicfile.Write(s.browsersPath(), encode(known), 0o600); err != nil {
		return fmt.Errorf("the list of signed-in browsers cannot be saved: %w", err)
	}
	return nil
}

func (s *Server) isBrowserKey(presented string) bool {
	return strings.HasPrefix(presented, browserPrefix) && s.browsers().valid(s.digestOf(presented))
}

// authenticateBrowser checks the web app's ticket, key or secret, and returns the key that the browser must use from
// now on. held is the key that the browser has stored. It is kept if it is still good, so that all tabs share one key,
// and signing out withdraws it from all.
func (s *Server) authenticateBrowser(remote, presented, held string) (string, *protocol.Error) {
	admittedBy := s.credential.Load()
	if !s.redeemTicket(presented) {
		if refusal := s.login(remote, presented); refusal != nil {
			return "", refusal
		}
	}
	if admittedBy.mode == "none" {
		return "", nil
	}
	key, isNew := presented, false
	switch {
	case strings.HasPrefix(presented, browserPrefix) && !secret.Equal(presented, admittedBy.secret):
	case s.isBrowserKey(held):
		key = held
	default:
		key, isNew = browserPrefix+rand.Text(), true
	}
	err := s.changeBrowsers(func(known expiries) {
		if digest := admittedBy.digestOf(key); isNew || known.valid(digest) { // Another tab may have just signed out.
			known.add(digest, browserKeyTTL)
		}
	})
	if err != nil && isNew { // A browser that is known gets in even if its key cannot be renewed, as on a full disk.
		return "", &protocol.Error{Code: protocol.Unavailable, Message: err.Error()}
	}
	return key, nil
}

func (s *Server) redeemTicket(ticket string) bool {
	s.signIns.mu.Lock()
	defer s.signIns.mu.Unlock()
	digest := s.digestOf(ticket)
	defer delete(s.signIns.tickets, digest)
	return s.signIns.tickets.valid(digest)
}

func issueTicket(r *request) (any, error) {
	if !r.app.Config().Gateway.ControlUI.Enabled {
		return nil, badRequest(webAppDisabled)
	}
	r.server.signIns.mu.Lock()
	defer r.server.signIns.mu.Unlock()
	ticket := rand.Text()
	r.server.signIns.tickets.add(r.server.digestOf(ticket), ticketTTL)
	return protocol.Ticket{Ticket: ticket, ExpiresAt: time.Now().Add(ticketTTL)}, nil
}

// signOut revokes the browser's key, and closes the connections of all its tabs.
func signOut(r *request) (any, error) {
	err := r.server.changeBrowsers(func(known expiries) { delete(known, r.server.digestOf(r.conn.presented)) })
	for _, c := range r.hub.clients() {
		if c != r.conn {
			c.recheckCredential()
		}
	}
	if err != nil {
		return nil, err
	}
	r.reply(object{"ok": true})
	r.conn.recheckCredential()
	return nil, errAnswered
}
