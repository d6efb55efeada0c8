package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"chela/internal/base/atomicfile"
)

const (
	listAge       = 24 * time.Hour
	firstWait     = 10 * time.Second // how long a turn waits for a server's tools
	laterWait     = 3 * time.Second  // the wait for a server that has listed its tools before, or has timed out before
	stallPause    = time.Minute      // no turn waits for this long after a timeout; it doubles each time
	maxStallPause = 6 * time.Hour
)

// cacheEntry is what is stored on disk about a server.
type cacheEntry struct {
	Key         string       `json:"key"`
	Fingerprint string       `json:"stamp"`
	Listed      time.Time    `json:"listed,omitzero"`
	Tools       []remoteTool `json:"tools"`
	// Stalls counts the turns that have waited without result since the last listing. No turn waits again before
	// SkipUntil.
	Stalls    int       `json:"stalls,omitzero"`
	SkipUntil time.Time `json:"rest,omitzero"`
	// Refused is when the server last turned a connection away for want of a sign-in.
	Refused time.Time `json:"refused,omitzero"`
}

func cacheFile(state, name string) string {
	return filepath.Join(state, "mcp", safeName(name, maxServerName)+"-"+digest(name, 8)+".json")
}

// loadCache reads the cache file once. If the file is missing or damaged, the server is simply asked again. The
// caller holds the lock.
func (s *server) loadCache() {
	if s.cache.Key != "" {
		return
	}
	s.fingerprint = s.endpoint.fingerprint(s.manager.secrets)
	s.cache = readCache(s.file, s.endpoint.key)
	s.cache.Tools = withModelNames(s.name, s.cache.Tools)
}

func readCache(file, key string) (entry cacheEntry) {
	if data, err := os.ReadFile(file); err != nil || json.Unmarshal(data, &entry) != nil || entry.Key != key {
		return cacheEntry{Key: key}
	}
	return entry
}

// saveCache writes the cache file. The cache only saves time, so a failure is ignored. The caller holds the lock.
func (s *server) saveCache() {
	if data, err := json.Marshal(s.cache); err == nil && s.file != "" && !s.retired && os.MkdirAll(filepath.Dir(s.file), 0o700) == nil {
		_ = atomicfile.Write(s.file, data, 0o600)
	}
}

func (s *server) cacheTools(tools []remoteTool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.loadCache()
	s.cache = cacheEntry{Key: s.endpoint.key, Fingerprint: s.fingerprint, Listed: time.Now(), Tools: withModelNames(s.name, tools)}
	s.saveCache()
}

// discover connects if the server's tools are unknown or may have changed. It waits for a limited time. After that
// the attempt continues in the background, for a later turn.
func (s *server) discover(ctx context.Context) {
	s.mu.Lock()
	s.loadCache()
	if s.conn == nil && s.dialing == nil {
		s.fingerprint = s.endpoint.fingerprint(s.manager.secrets)
	}
	var try *dialAttempt
	if s.conn == nil && (s.cache.Fingerprint != s.fingerprint || time.Since(s.cache.Listed) > listAge) {
		try = s.dial()
	}
	skipping, wait := time.Now().Before(s.cache.SkipUntil), firstWait
	if s.cache.Stalls > 0 || !s.cache.Listed.IsZero() {
		wait = laterWait
	}
	s.mu.Unlock()
	if try == nil || skipping {
		return
	}
	select {
	case <-ctx.Done():
		return
	case <-try.done:
		if try.err == nil || (time.Since(try.began) < time.Second && !errors.Is(try.err, errTimeout)) {
			return
		}
	case <-time.After(time.Until(try.began.Add(wait))):
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.conn == nil && time.Now().After(s.cache.SkipUntil) {
		s.cache.SkipUntil = time.Now().Add(backoff(stallPause, s.cache.Stalls, maxStallPause))
		s.cache.Stalls++
		s.saveCache()
	}
}

func backoff(pause time.Duration, times int, most time.Duration) time.Duration {
	return min(pause<<min(max(times, 0), 16), most)
}

// newProblem returns a notice that says why the server has no tools, or that it wants a sign-in. It reports each reason
// only once, and otherwise returns "".
func (s *server) newProblem() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	reason := "it has not answered yet"
	if s.failure != nil {
		reason = s.failure.Error()
	}
	if !s.cache.Listed.IsZero() && !needsSignIn(s.failure) || reason == s.reported {
		return ""
	}
	switch s.reported = reason; {
	case needsSignIn(s.failure):
		return fmt.Sprintf("The MCP server %s cannot be used for now: %s on chela's machine.", s.name, reason)
	case s.file == "":
		return fmt.Sprintf("The editor's MCP server %s offers no tools for now: %s.", s.name, reason)
	default:
		return fmt.Sprintf("The MCP server %s offers no tools for now: %s. `chela mcp list` tries it again.", s.name, reason)
	}
}
