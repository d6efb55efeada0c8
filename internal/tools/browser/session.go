package browser

import (
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"chela/internal/host/egress"
	"chela/internal/tools/browser/chrome"
	"chela/internal/tools/guard"
	"chela/internal/tools/toolpool"
)

// sessionKey tells apart those who have tabs of their own. In a group chat, a guest never has the owner's tabs.
type sessionKey struct{ session, guest string }

func keyOf(run toolpool.Scope) sessionKey {
	key := sessionKey{session: run.Place.SessionKey}
	if from := run.Input.From; !from.Owner {
		key.guest = from.Channel + ":" + from.ID
	}
	return key
}

// session is one conversation's share of the browser.
type session struct {
	browser *instance
	tabs    *chrome.Group

	// The Manager's lock guards these.
	run      toolpool.Scope // the latest
	calls    int
	lastUsed time.Time
	stopped  bool
	private  egress.Hosts // the private hosts that the session was let into
	opening  bool         // a tab is on its way to one of them

	turn     chan struct{}                // held during a call, and guards the next four
	origins  map[*chrome.Tab]guard.Origin // how the model last gave each tab an address
	scripted map[*chrome.Tab]bool         // the tabs that a script of the model may have changed
	usedWeb  bool                         // a tab has shown something other than the session's own servers
	told     bool                         // the model knows that the profile is a temporary one

	mu         sync.Mutex
	partitions map[partitionKind]*partition
	uploads    []string // folders with copies of files, which the browser may yet read
}

// partitionKind says why tabs are kept out of the profile.
type partitionKind int

const (
	// forGuest has the web pages of a guest, who has no share in the owner's logins.
	forGuest partitionKind = iota
	// forOwnServers has the pages of servers that the session's commands started. The model can write such a page, so
	// it reaches only what those commands may reach, and no page from the web reaches it.
	forOwnServers
)

type partition struct {
	id    chrome.Partition
	proxy *proxy
}

func newSession(b *instance) *session {
	return &session{
		browser: b, tabs: b.NewGroup(), turn: make(chan struct{}, 1),
		origins: map[*chrome.Tab]guard.Origin{}, scripted: map[*chrome.Tab]bool{}, partitions: map[partitionKind]*partition{},
	}
}

func (s *session) forgetClosedTabs() {
	open := s.tabs.Tabs()
	maps.DeleteFunc(s.origins, func(t *chrome.Tab, _ guard.Origin) bool { return !slices.Contains(open, t) })
	maps.DeleteFunc(s.scripted, func(t *chrome.Tab, _ bool) bool { return !slices.Contains(open, t) })
}

func (s *session) partition(kind partitionKind) *partition {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.partitions[kind]
}

// showsOwnServer reports whether a tab is in the partition for the session's own servers.
func (s *session) showsOwnServer(t *chrome.Tab) bool {
	p := s.partition(forOwnServers)
	return p != nil && p.id == t.Partition
}

// proxyOf returns the proxy that a tab's requests go through.
func (s *session) proxyOf(t *chrome.Tab) *proxy {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.partitions {
		if p.id == t.Partition {
			return p.proxy
		}
	}
	return s.browser.proxy
}

func (s *session) close() {
	s.tabs.Close()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.partitions {
		s.browser.ClosePartition(p.id)
		p.proxy.Close()
	}
	for _, dir := range s.uploads {
		_ = os.RemoveAll(dir) // what is left goes with the browser's folder
	}
}
