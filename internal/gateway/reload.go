package gateway

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"os"
	"reflect"
	"slices"
	"sync"
	"time"

	"chela/internal/api/protocol"
	"chela/internal/base/clock"
	"chela/internal/config"
)

// retryPolls is the number of polls after which a rejected config is tried again although it has not changed. It may
// have lacked a file that is not watched, because the last good config did not name it.
const retryPolls = 12

// fileDigests maps paths to hashes of their content. A missing or empty file has the zero hash.
type fileDigests map[string][sha256.Size]byte

// digestFiles hashes the files' content, so saving a file unchanged causes no reload. The files are polled, because a
// file watch fails with renames, symbolic links and network mounts.
func digestFiles(paths []string) fileDigests {
	sums := fileDigests{}
	for _, path := range paths {
		sums[path] = digestFile(path)
	}
	return sums
}

func digestFile(path string) (sum [sha256.Size]byte) {
	const most = 4<<20 + 1 // more than any config that loads
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return sum
	}
	file, err := os.Open(path)
	if err != nil {
		return sum
	}
	defer file.Close()
	data := make([]byte, min(info.Size(), most))
	n, _ := io.ReadFull(file, data) // After a short read the hash differs from the next one, so the file is read again.
	if len(bytes.TrimSpace(data[:n])) == 0 {
		return sum
	}
	return sha256.Sum256(data[:n])
}

// missingFiles returns the files that had content in good, and have none now.
func missingFiles(good, now fileDigests) (paths []string) {
	for path, sum := range now {
		if none := [sha256.Size]byte{}; sum == none && good[path] != none {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}

// configWatch is the state of the polling of the config's files.
type configWatch struct {
	mu         sync.Mutex
	good, seen fileDigests // good is from the last successful load, and seen from the last attempt.
	tried      time.Time
}

func (s *Server) watchConfig() {
	for s.app.Config().Gateway.Reload.Mode != "off" && clock.Sleep(s.ctx, s.opts.timing.poll) {
		s.checkConfig()
	}
}

// checkConfig reloads the config if its files have changed.
func (s *Server) checkConfig() {
	w, poll := &s.watch, s.opts.timing.poll
	w.mu.Lock()
	defer w.mu.Unlock()
	cfg := s.app.Config()
	now := digestFiles(cfg.Files)
	changed := !maps.Equal(now, w.seen)
	retry := s.configState.Load().Problem != "" && time.Since(w.tried) >= retryPolls*poll
	if cfg.Gateway.Reload.Mode == "off" || !changed && !retry {
		return
	}
	if !clock.Sleep(s.ctx, poll/4) || !maps.Equal(now, digestFiles(cfg.Files)) {
		return // still being written
	}
	w.seen, w.tried = now, time.Now()
	// The config may load even though a file is missing, but not with the settings that the user wants.
	var err error
	switch gone := missingFiles(w.good, now); {
	case slices.Contains(gone, cfg.Paths.Config):
		err = fmt.Errorf("%s is missing, empty or unreadable; write {} in it to return to the defaults", cfg.Paths.Config)
	case len(gone) > 0 && changed:
		err = fmt.Errorf("%s is missing or empty; waiting a few seconds for it to come back", gone[0])
	default:
		err = s.reload()
	}
	if err != nil {
		s.rejectConfig(err)
	} else {
		w.good = now
	}
}

func (s *Server) reload() error {
	cfg, err := s.opts.Load()
	if err != nil {
		return err
	}
	if state := *s.configState.Load(); reflect.DeepEqual(cfg, s.app.Config()) {
		if state.Problem != "" {
			state.Problem = ""
			s.configState.Store(&state)
			s.log.Info("the config file is good again")
		}
		return nil
	}
	if err := s.applyConfig(cfg); err != nil {
		return err
	}
	for _, c := range s.hub.clients() {
		c.recheckCredential()
	}
	s.metrics.add(1, "config_reloads", "result", "applied")
	s.log.Info("config reloaded")
	for _, warning := range cfg.Warnings {
		s.log.Warn("config warning", "problem", warning.String())
	}
	if keys := s.configState.Load().NeedsRestart; len(keys) > 0 {
		s.log.Warn("some changes apply only after a restart", "keys", keys)
	}
	return nil
}

// applyConfig starts using cfg. If it fails, nothing has changed.
func (s *Server) applyConfig(cfg *config.Config) error {
	inForce := cfg.Gateway
	inForce.Tailscale, inForce.TLS = s.listenConfig.Tailscale, s.listenConfig.TLS // A change to these takes a restart.
	if err := checkRemoteAuth(inForce); err != nil {
		return err
	}
	credential, err := s.loadCredential(cfg)
	if err != nil {
		return err
	}
	if err := s.level.UnmarshalText([]byte(cfg.Logging.Level)); err != nil {
		return err
	}
	s.app.Secrets.Add(credential.secret)
	s.credential.Store(credential)
	if cfg != s.app.Config() {
		s.lifecycle.Reconfigure(cfg)
	}
	state := protocol.Config{Path: cfg.Paths.Config, LoadedAt: time.Now()}
	for key, changed := range map[string]bool{
		"gateway.port":           cfg.Gateway.Port != s.listenConfig.Port,
		"gateway.bind":           cfg.Gateway.Bind != s.listenConfig.Bind,
		"gateway.customBindHost": cfg.Gateway.CustomBindHost != s.listenConfig.CustomBindHost,
		"gateway.tls":            cfg.Gateway.TLS != s.listenConfig.TLS,
		"gateway.tailscale":      cfg.Gateway.Tailscale != s.listenConfig.Tailscale,
	} {
		if changed {
			state.NeedsRestart = append(state.NeedsRestart, key)
		}
	}
	slices.Sort(state.NeedsRestart)
	s.configState.Store(&state)
	return nil
}

// rejectConfig records and logs why the changed config files are not being used.
func (s *Server) rejectConfig(cause error) {
	state := *s.configState.Load()
	if problem := s.app.Secrets.Mask(cause.Error()); problem != state.Problem {
		state.Problem = problem
		s.metrics.add(1, "config_reloads", "result", "refused")
		s.log.Error("the config was not reloaded; the last good one stays in force", "problem", problem)
		s.configState.Store(&state)
	}
}
