// Package serve makes a channel.Adapter into a plugin's program. Such a program's main function is one call of Main.
package serve

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/sourcegraph/jsonrpc2"

	"chela/internal/chat/channel"
	"chela/internal/chat/channelplugin/protocol"
	"chela/internal/config"
)

// Main serves one account of a platform on standard input and output, until the input ends or the process is told to stop.
func Main(platform config.Platform, factory channel.Factory) {
	if info, err := os.Stdin.Stat(); err == nil && info.Mode()&os.ModeCharDevice != 0 {
		fmt.Fprintf(os.Stderr, "This is chela's plugin for %s, and chela starts it. To set it up: chela onboard --channel %s\n", platform.Name, platform.ID)
		os.Exit(2)
	}
	pipes := stdio{os.Stdin, os.Stdout}
	os.Stdout = os.Stderr          // a library's stray print must not land inside a message
	signal.Ignore(syscall.SIGPIPE) // if chela is killed, the adapter still has to be closed
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	s := &server{platform: platform, factory: factory, cancels: map[jsonrpc2.ID]context.CancelFunc{}}
	err := s.run(ctx, pipes)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

type stdio struct {
	io.Reader
	io.WriteCloser
}

// server answers chela's requests, each on a goroutine of its own.
type server struct {
	platform config.Platform
	factory  channel.Factory
	requests sync.WaitGroup

	mu      sync.Mutex
	adapter channel.Adapter // nil until initialize has succeeded
	cancels map[jsonrpc2.ID]context.CancelFunc
	ending  bool
}

func (s *server) run(ctx context.Context, pipes io.ReadWriteCloser) error {
	conn := jsonrpc2.NewConn(context.WithoutCancel(ctx), jsonrpc2.NewPlainObjectStream(pipes), s, jsonrpc2.SetLogger(log.New(io.Discard, "", 0)))
	select {
	case <-conn.DisconnectNotify():
	case <-ctx.Done():
	}
	s.mu.Lock()
	s.ending = true
	for _, cancel := range s.cancels {
		cancel()
	}
	s.mu.Unlock()
	s.requests.Wait()
	if closer, ok := s.adapter.(io.Closer); ok {
		return closer.Close()
	}
	return nil
}

// Handle implements jsonrpc2.Handler. It is called for one message at a time, so a request is known before its cancellation.
func (s *server) Handle(ctx context.Context, conn *jsonrpc2.Conn, request *jsonrpc2.Request) {
	params := json.RawMessage("{}")
	if request.Params != nil {
		params = *request.Params
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if request.Notif || s.ending {
		var target struct{ ID jsonrpc2.ID }
		if request.Method == protocol.Cancel && json.Unmarshal(params, &target) == nil && s.cancels[target.ID] != nil {
			s.cancels[target.ID]()
		}
		return
	}
	running, cancel := context.WithCancel(ctx)
	s.cancels[request.ID] = cancel
	c := call{server: s, conn: conn, adapter: s.adapter, params: params}
	s.requests.Go(func() {
		defer cancel()
		// If the answer cannot be sent, chela has gone.
		if result, err := c.answer(running, request.Method); err != nil {
			_ = conn.ReplyWithError(ctx, request.ID, toWire(err))
		} else {
			_ = conn.Reply(ctx, request.ID, result)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.cancels, request.ID)
	})
}

var errNoMethod = errors.New("method not found")

func toWire(err error) *jsonrpc2.Error {
	const codeFailed = 1
	if errors.Is(err, errNoMethod) {
		return &jsonrpc2.Error{Code: jsonrpc2.CodeMethodNotFound, Message: err.Error()}
	}
	wire := &jsonrpc2.Error{Code: codeFailed, Message: err.Error()}
	wire.SetError(protocol.FailureOf(err))
	return wire
}
