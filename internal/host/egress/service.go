package egress

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"chela/internal/base/secret"
	"chela/internal/store"
)

// Store keeps the secrets and the record of hosts.
type Store interface {
	Secrets(context.Context) ([]store.Secret, error)
	RecordHosts(context.Context, []store.HostUse) error
}

// Options configure a Service.
type Options struct {
	// State is chela's state folder.
	State string
	Store Store
	// Known receives the value of each stored secret, so that it is masked everywhere.
	Known *secret.Set
	// Getenv reads the user's environment, for the certificates that they trust.
	Getenv func(string) string
	Dialer Dialer
}

// Service holds what the proxies of one process share. It does no work until one of them is used.
type Service struct {
	opts  Options
	trust trust

	mu       sync.Mutex
	unsaved  map[[2]string]store.HostUse // by session and host
	saveSoon *time.Timer
	saving   sync.Mutex
}

// NewService returns a Service.
func NewService(opts Options) *Service {
	if opts.Getenv == nil {
		opts.Getenv = func(string) string { return "" }
	}
	return &Service{opts: opts, trust: trust{dir: CertDir(opts.State), getenv: opts.Getenv}}
}

// CertFolder is the name of CertDir in the state folder.
const CertFolder = "certs"

// CertDir returns the folder that holds the certificates which commands are told to trust. It holds no key, and
// commands must be able to read it.
func CertDir(state string) string { return filepath.Join(state, CertFolder) }

// Dialer returns the resolver and dialer that the proxies use.
func (s *Service) Dialer() Dialer { return s.opts.Dialer }

// Secrets reads the stored secrets. Only the owner's runs may be given them.
func (s *Service) Secrets(ctx context.Context) ([]Secret, error) {
	stored, err := s.opts.Store.Secrets(ctx)
	if err != nil {
		return nil, fmt.Errorf("reading the stored secrets: %w", err)
	}
	secrets, values := make([]Secret, len(stored)), make([]string, len(stored))
	for i, row := range stored {
		secrets[i], values[i] = Secret{Name: row.Name, Value: row.Value, Hosts: ParseHosts(row.Hosts)}, row.Value
	}
	s.opts.Known.Add(values...)
	return secrets, nil
}

// maxUnsaved bounds the hosts that wait to be stored, against a command that tries names without end.
const maxUnsaved = 500

// record counts a request. Counts are stored together a moment later, so that no request waits for the disk.
func (s *Service) record(session string, h Host, blocked bool) {
	if s.opts.Store == nil || h.Name == "" {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	key := [2]string{session, h.String()}
	use, seen := s.unsaved[key]
	if !seen && len(s.unsaved) >= maxUnsaved && (blocked || len(s.unsaved) >= 2*maxUnsaved) {
		return
	}
	use.SessionKey, use.Host, use.LastAt = session, key[1], time.Now()
	if blocked {
		use.Blocked++
	} else {
		use.Reached++
	}
	if s.unsaved == nil {
		s.unsaved = map[[2]string]store.HostUse{}
		s.saveSoon = time.AfterFunc(time.Second, s.Flush)
	}
	s.unsaved[key] = use
}

// Flush stores the hosts that were reached or refused in the last moment.
func (s *Service) Flush() {
	s.saving.Lock()
	defer s.saving.Unlock()
	s.mu.Lock()
	uses := slices.SortedFunc(maps.Values(s.unsaved), func(a, b store.HostUse) int { return cmp.Compare(a.Host, b.Host) })
	if s.unsaved = nil; s.saveSoon != nil {
		s.saveSoon.Stop()
	}
	s.mu.Unlock()
	if len(uses) == 0 {
		return
	}
	if err := s.opts.Store.RecordHosts(context.Background(), uses); err != nil {
		slog.Warn("the hosts that commands reached could not be recorded", "error", err)
	}
}

// Close stores the record of hosts and removes this process's certificates. Close the proxies first.
func (s *Service) Close() {
	s.Flush()
	s.trust.close()
}
