package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"time"

	"chela/internal/base/atomicfile"
)

const (
	listAge     = 24 * time.Hour
	firstWait   = 10 * time.Second // how long a turn waits for a server's tools
	laterWait   = 3 * time.Second  // the same, for a server that has kept a turn waiting in vain
	stallPause  = time.Minute      // for which no turn waits after that; it doubles
	longestRest = 6 * time.Hour
)

// record is what is remembered of a server between processes.
type record struct {
	Key    string    `json:"key"`
	Stamp  string    `json:"stamp"`
	Listed time.Time `json:"listed,omitzero"`
	Tools  []listed  `json:"tools"`
	// Stalls counts the waits in vain since the last listing. No turn waits again before Rest.
	Stalls int       `json:"stalls,omitzero"`
	Rest   time.Time `json:"rest,omitzero"`
}

func recordFile(state, name string) string {
	return filepath.Join(state, "mcp", safe(name, maxServerName)+"-"+digest(name, 8)+".json")
}

// recall reads the record once. One that is missing or damaged only means asking the server.
// The caller holds the lock.
func (s *server) recall() {
	if s.record.Key != "" {
		return
	}
	s.stamp = s.at.stamp(s.manager.secrets)
	if data, err := os.ReadFile(s.file); err != nil || json.Unmarshal(data, &s.record) != nil || s.record.Key != s.at.key {
		s.record = record{Key: s.at.key}
	}
	s.record.Tools = named(s.name, s.record.Tools)
}

// save is an economy, so failing to is no error. The caller holds the lock.
func (s *server) save() {
	if data, err := json.Marshal(s.record); err == nil && !s.retired && os.MkdirAll(filepath.Dir(s.file), 0o700) == nil {
		_ = atomicfile.Write(s.file, data, 0o600)
	}
}

func (s *server) remember(tools []listed) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.recall()
	s.record = record{Key: s.at.key, Stamp: s.stamp, Listed: time.Now(), Tools: named(s.name, tools)}
	s.save()
}

// discover connects if the server's tools are unknown or may have changed. It waits for that only so
// long, and the connection goes on being made for a later turn.
func (s *server) discover(ctx context.Context) {
	s.mu.Lock()
	s.recall()
	if s.link == nil && s.dialing == nil {
		s.stamp = s.at.stamp(s.manager.secrets)
	}
	var try *dialing
	if s.link == nil && (s.record.Stamp != s.stamp || time.Since(s.record.Listed) > listAge) {
		try = s.dial()
	}
	resting, patience := time.Now().Before(s.record.Rest), firstWait
	if s.record.Stalls > 0 || !s.record.Listed.IsZero() {
		patience = laterWait
	}
	s.mu.Unlock()
	if try == nil || resting {
		return
	}
	select {
	case <-ctx.Done():
		return
	case <-try.done:
		if try.err == nil || (time.Since(try.began) < time.Second && !errors.Is(try.err, errTimeout)) {
			return
		}
	case <-time.After(time.Until(try.began.Add(patience))):
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.link == nil && time.Now().After(s.record.Rest) {
		s.record.Rest = time.Now().Add(doubled(stallPause, s.record.Stalls, longestRest))
		s.record.Stalls++
		s.save()
	}
}

func doubled(pause time.Duration, times int, most time.Duration) time.Duration {
	return min(pause<<min(max(times, 0), 16), most)
}

// news says why the server has no tools, once for each reason.
func (s *server) news() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	reason := "it has not answered yet"
	if s.failure != nil {
		reason = s.failure.Error()
	}
	if !s.record.Listed.IsZero() || reason == s.told {
		return ""
	}
	s.told = reason
	return reason
}
