// Package gateway serves a chela on one port: OpenClaw's WebSocket protocol, HTTP and metrics.
//
// It serves every operation of package api by name. OpenClaw's methods are listed in methods.go, and the HTTP routes in http.go.
package gateway

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"chela/internal/api/discovery"
	"chela/internal/api/protocol"
	"chela/internal/app"
	"chela/internal/app/setup"
	"chela/internal/base/version"
	"chela/internal/config"
	"chela/internal/gateway/logfile"
)

// shutdownGrace is how long clients have to receive their remaining responses after the runs have drained.
const shutdownGrace = 3 * time.Second

// Options configure a Server.
type Options struct {
	// Load reads the config afresh, for a reload.
	Load     func() (*config.Config, error)
	Stderr   io.Writer // gets the log as text
	Services []Service
	// End is called when a client asks the gateway to stop or restart.
	End func(restart bool)

	timing timing
}

// Service is a background task that runs while the gateway serves. Its context ends once the runs have drained.
type Service func(ctx context.Context, log *slog.Logger)

// timing holds the intervals that tests shorten.
type timing struct{ handshake, tick, write, poll time.Duration }

func defaultTiming() timing {
	return timing{handshake: 10 * time.Second, tick: 30 * time.Second, write: time.Minute, poll: 400 * time.Millisecond}
}

// lifecycle is the part of an App that the gateway starts, reloads and stops.
type lifecycle interface {
	Recover(ctx context.Context) (sessions int, err error)
	Reconfigure(cfg *config.Config)
	Drain(ctx context.Context)
}

// Server is a gateway.
type Server struct {
	opts      Options
	app       app.Services
	lifecycle lifecycle
	started   time.Time

	lock         *discovery.Lock
	listener     net.Listener
	loopback     bool
	reach        reach
	listenConfig config.Gateway // The settings that the listener was opened with.

	logFile *logfile.Writer
	level   slog.LevelVar
	log     *slog.Logger
	metrics *metrics

	localKey        string
	credential      atomic.Pointer[credential]
	logins          loginLimiter
	unauthenticated *unauthenticatedConns
	signIns         signIns
	providerSignIns setup.SignIns
	links           fileLinks
	configState     atomic.Pointer[protocol.Config]
	watch           configWatch

	methods map[string]method
	hub     *hub
	// ctx ends at shutdown, when the server stops waiting for its clients.
	ctx    context.Context
	cancel context.CancelFunc
	// sockets counts the WebSocket handlers, since the HTTP server's Shutdown does not wait for them.
	sockets sync.WaitGroup
}

// Listen claims a's state folder and opens the port. Serve must follow.
func Listen(a *app.App, opts Options) (_ *Server, err error) {
	if opts.timing == (timing{}) {
		opts.timing = defaultTiming()
	}
	cfg := a.Config()
	s := &Server{opts: opts, app: a.Services, lifecycle: a, started: time.Now(), listenConfig: cfg.Gateway, localKey: rand.Text()}
	s.signIns.tickets = expiries{}
	a.Secrets.Add(s.localKey)
	if s.lock, err = discovery.Claim(cfg.Paths.State); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			s.closeResources()
		}
	}()
	if s.logFile, err = logfile.Open(logfile.Path(cfg.Paths.State), logfile.MaxBytes); err != nil {
		return nil, fmt.Errorf("the log cannot be opened: %w", err)
	}
	s.log = s.newLogger()
	address, err := listenAddress(cfg.Gateway)
	if err != nil {
		return nil, err
	}
	s.loopback = address.IP.IsLoopback()
	if err := s.applyConfig(cfg); err != nil {
		return nil, err
	}
	if s.listener, err = listen(address); err != nil {
		return nil, err
	}
	if s.listener, err = s.reach.open(cfg, s.listener); err != nil {
		return nil, err
	}
	s.unauthenticated = newUnauthenticatedConns(unauthenticatedLimit(), opts.timing)
	s.methods = methodTable(a.Operations)
	s.hub = newHub(a.Events)
	a.Jobs.Listen(s.hub.jobChanged)
	s.metrics = s.newMetrics()
	info := discovery.Info{URL: s.URL(), PID: os.Getpid(), Key: s.localKey}
	if s.reach.certs != nil {
		info.Certificate = s.reach.certs.LocalCertificate()
	}
	return s, s.lock.Announce(info)
}

func (s *Server) closeResources() {
	if s.listener != nil {
		_ = s.listener.Close()
	}
	if s.reach.proxied != nil {
		_ = s.reach.proxied.Close()
	}
	if s.logFile != nil {
		_ = s.logFile.Close()
	}
	_ = s.lock.Close()
}

// URL is where a client on this machine reaches the WebSocket.
func (s *Server) URL() string {
	address := *s.listener.Addr().(*net.TCPAddr)
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	if s.reach.certs != nil {
		return "wss://" + address.String()
	}
	return "ws://" + address.String()
}

// Serve recovers unfinished work and serves until stop ends. It then lets the runs in progress finish, for up to
// gateway.drainSeconds or until force ends.
func (s *Server) Serve(stop, force context.Context) error {
	defer s.closeResources()
	s.ctx, s.cancel = context.WithCancel(context.Background())
	var background sync.WaitGroup
	defer background.Wait()
	defer s.providerSignIns.Wait()
	defer s.cancel()

	observed := s.app.Events.Subscribe("") // Subscribing before Recover gets the recovered runs logged too.
	background.Go(func() { s.logAndCountEvents(observed) })
	background.Go(func() { s.hub.run(s.ctx) })
	background.Go(func() { s.hub.relayChanges(s.ctx, &s.app.Changed) })
	recovered, err := s.lifecycle.Recover(s.ctx)
	if err != nil {
		return fmt.Errorf("unfinished work cannot be recovered: %w", err)
	}
	s.watch.good = digestFiles(s.app.Config().Files)
	s.watch.seen = s.watch.good
	background.Go(s.watchConfig)
	background.Go(s.pruneDaily)
	for _, service := range s.opts.Services {
		background.Go(func() { service(s.ctx, s.log) })
	}

	web := &http.Server{
		Handler: s.attribute(s.routes()), ReadHeaderTimeout: s.opts.timing.handshake, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog:    log.New(httpLog{s.log}, "", 0),
		ConnState:   s.unauthenticated.track,
		ConnContext: func(ctx context.Context, c net.Conn) context.Context { return context.WithValue(ctx, netConnKey{}, c) },
	}
	web.RegisterOnShutdown(s.unauthenticated.closeUnused)
	failed := make(chan error, 1)
	background.Go(func() { failed <- web.Serve(s.listener) })
	background.Go(func() { s.reach.run(s.ctx, web, s.opts.timing, s.log) })
	s.log.Info("gateway ready", "address", s.listener.Addr().String(), "tls", s.reach.certs != nil, "auth", s.credential.Load().mode,
		"version", version.Number, "recoveredSessions", recovered)
	select {
	case <-stop.Done():
	case err = <-failed:
	}
	s.shutDown(force, web)
	return err
}

// shutDown keeps the port open through the drain, so that replies are delivered and /readyz says 503.
func (s *Server) shutDown(force context.Context, web *http.Server) {
	seconds := min(s.app.Config().Gateway.DrainSeconds, 1<<30)
	s.log.Info("draining; a second signal stops at once", "seconds", seconds)
	drain, cancel := context.WithTimeout(force, time.Duration(seconds)*time.Second)
	defer cancel()
	s.lifecycle.Drain(drain)

	last, cancel := context.WithTimeout(context.Background(), shutdownGrace)
	defer cancel()
	defer context.AfterFunc(force, func() { time.AfterFunc(shutdownGrace/10, cancel) })()
	context.AfterFunc(last, s.cancel)
	for _, c := range s.hub.close() {
		go c.closeForShutdown(last) // ends with the connection or with last
	}
	if err := web.Shutdown(last); errors.Is(err, context.DeadlineExceeded) {
		_ = web.Close()
	}
	go func() { // a peer that ignores the close frame can hold its handler for some seconds more
		s.sockets.Wait()
		cancel()
	}()
	<-last.Done()
	s.log.Info("gateway stopped")
}
