package browser

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"chela/internal/config"
	"chela/internal/host/egress"
	"chela/internal/tools/browser/chrome"
	"chela/internal/tools/toolpool"
)

const (
	// handoverIdle is how long the browser must have been unused before another process may have the profile.
	handoverIdle  = 2 * time.Minute
	checkInterval = 250 * time.Millisecond
)

// Manager runs the one browser that all sessions of this process share. The browser starts on first use.
type Manager struct {
	egress *egress.Service
	now    func() time.Time
	// changing is held while the browser starts or ends, and while a session joins it.
	changing chan struct{}
	watchers sync.WaitGroup

	mu      sync.Mutex // also guards the sessions of running, and what they say of their use
	running *instance
	closed  bool
	lost    map[sessionKey]string // why these sessions lost their tabs with the last browser
}

// instance is one run of the browser.
type instance struct {
	*chrome.Browser
	locks   locks
	scratch string
	proxy   *proxy // for the profile
	// borrowed says that another process had the profile, so that this browser runs on a temporary one.
	borrowed bool

	cfg      *config.Config // that of the latest run
	sessions map[sessionKey]*session
}

// New returns a Manager whose pages reach the network through a service's proxies.
func New(service *egress.Service) *Manager {
	return &Manager{egress: service, now: time.Now, changing: make(chan struct{}, 1)}
}

// beginRun puts a new run's config and guard in force for the tabs that its session already has.
func (m *Manager) beginRun(ctx context.Context, run toolpool.Scope) {
	m.mu.Lock()
	defer m.mu.Unlock()
	b := m.running
	if b == nil {
		return
	}
	b.cfg = run.Config
	switch s := b.sessions[keyOf(run)]; {
	case s == nil || s.stopped:
	case s.run.Guard.Untrusted(ctx) != "" && run.Guard.Untrusted(ctx) == "":
		// The session has started afresh. A page that a marked model wrote must not gain the new one's freedom.
		s.stopped = true
	default:
		s.run = run
	}
}

// enter returns the run's session, which is kept until leave. Only with start does it begin a session, or the browser.
func (m *Manager) enter(ctx context.Context, run toolpool.Scope, start bool) (*session, error) {
	select {
	case m.changing <- struct{}{}:
		defer func() { <-m.changing }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	m.tidy()
	m.mu.Lock()
	b, closed, key := m.running, m.closed, keyOf(run)
	why := m.lost[key]
	delete(m.lost, key)
	known := b != nil && b.sessions[key] != nil
	m.mu.Unlock()
	switch {
	case closed:
		return nil, errors.New("chela is shutting down")
	case b != nil && !b.borrowed && b.locks.heldElsewhere(personLock):
		return nil, errPersonHasIt
	case !known && !start && why != "":
		return nil, fmt.Errorf("the tabs are gone, because %s; open the page again", why)
	case !known && !start:
		return nil, chrome.ErrNoTab
	case b == nil:
		var err error
		if b, err = m.start(ctx, run.Config); err != nil {
			return nil, err
		}
		m.watchers.Go(func() { m.watch(b) })
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.running = b; !known {
		b.sessions[key] = newSession(b)
	}
	s := b.sessions[key]
	s.run = run
	s.calls++
	return s, nil
}

// leave ends a call. The session counts as used until the given time, if that is later than now.
func (m *Manager) leave(s *session, until time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	s.calls--
	if s.lastUsed = m.now(); until.After(s.lastUsed) {
		s.lastUsed = until
	}
}

func (m *Manager) start(ctx context.Context, cfg *config.Config) (_ *instance, err error) {
	program, err := Find(cfg)
	if err != nil {
		return nil, err
	}
	b := &instance{cfg: cfg, sessions: map[sessionKey]*session{}}
	if b.locks, err = openLocks(cfg.Paths.State); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			b.close()
		}
	}()
	if b.locks.heldElsewhere(personLock) {
		return nil, errPersonHasIt
	}
	got, err := b.locks.await(ctx, wantedLock, handoverWait)
	if b.locks.Unlock(wantedLock); err != nil {
		return nil, err
	}
	if b.scratch, err = b.locks.newScratch(cfg.Paths.State); err != nil {
		return nil, err
	}
	if b.borrowed = !got; b.borrowed {
		program.Profile = filepath.Join(b.scratch, "profile")
	}
	if b.proxy, err = m.newProfileProxy(b); err != nil {
		return nil, err
	}
	b.Browser, err = chrome.Start(ctx, chrome.Options{
		Program: program, Headless: cfg.Browser.Headless || !hasDisplay(cfg.Env), Proxy: b.proxy.address,
		Downloads: b.scratch, MaxDownload: int64(cfg.Browser.MaxDownloadMB) << 20,
	})
	return b, err
}

func (b *instance) close() {
	if b.Browser != nil {
		b.Close()
	}
	if b.proxy != nil {
		b.proxy.Close()
	}
	_ = os.RemoveAll(b.scratch) // the next start removes what is left
	_ = b.locks.Close()
}

// watch tidies up for as long as a browser runs.
func (m *Manager) watch(b *instance) {
	for ended := false; !ended; {
		select {
		case <-b.Ended():
			ended = true
		case <-time.After(checkInterval):
		}
		m.changing <- struct{}{}
		m.tidy()
		<-m.changing
	}
}

// tidy ends the sessions that are idle, and the browser if it has none left or must make way. The caller holds changing.
func (m *Manager) tidy() {
	m.mu.Lock()
	b := m.running
	if b == nil {
		m.mu.Unlock()
		return
	}
	why := m.reasonToEnd(b)
	if why != "" {
		m.lost = map[sessionKey]string{}
	}
	var ended []*session
	for key, s := range b.sessions {
		if why != "" {
			m.lost[key] = why
		} else if s.calls > 0 || !s.stopped && m.now().Sub(s.lastUsed) < time.Duration(b.cfg.Browser.IdleMinutes)*time.Minute {
			continue
		}
		delete(b.sessions, key)
		ended = append(ended, s)
	}
	last := len(b.sessions) == 0
	if last {
		m.running = nil
	}
	m.mu.Unlock()
	if last {
		b.close()
	}
	for _, s := range ended {
		s.close()
	}
}

// reasonToEnd says why the browser must end although sessions have tabs in it, or returns "". The caller holds mu.
func (m *Manager) reasonToEnd(b *instance) string {
	select {
	case <-b.Ended():
		return "the browser crashed or was closed"
	default:
	}
	busy, recent := false, false
	for _, s := range b.sessions {
		busy, recent = busy || s.calls > 0, recent || m.now().Sub(s.lastUsed) < handoverIdle
	}
	switch {
	case m.closed || !b.cfg.Browser.Enabled:
		return "the browser was switched off"
	case busy || b.borrowed:
	case b.locks.heldElsewhere(personLock):
		return "the owner opened the browser to sign in"
	case !recent && b.locks.heldElsewhere(wantedLock):
		return "another chela process needed the browser while it was idle"
	}
	return ""
}

// Close ends the browser, which saves its profile first.
func (m *Manager) Close() {
	m.changing <- struct{}{}
	m.mu.Lock()
	m.closed = true
	m.mu.Unlock()
	m.tidy()
	<-m.changing
	m.watchers.Wait()
}
