// Package fakemodel is a scripted model server for tests and benchmarks. It speaks every API that
// chela does and, like the real services, refuses a malformed request.
//
// It shares no code with the adapters, so that a mistake in them is not repeated here.
package fakemodel

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"chela/internal/core/llm"
)

// The APIs that the server speaks.
const (
	OpenAI    = "openai-completions"
	Anthropic = "anthropic-messages"
	Responses = "openai-responses"
	Gemini    = "google-generative-ai"
	Ollama    = "ollama"
	Bedrock   = "bedrock-converse-stream"
)

// Option changes what a server enforces or keeps.
type Option int

// The options.
const (
	// Minimal refuses every Chat Completions field and role beyond the basic ones, and neighbours
	// with one role, as small servers and their chat templates do.
	Minimal Option = iota + 1
	// DeepSeek demands reasoning_content on assistant messages that have calls.
	DeepSeek
	// Mistral demands nine-character call ids, named results and no user message right after one.
	Mistral
	// BindThinking invalidates an Anthropic signature once any message before it has changed.
	BindThinking
	// NoRecord keeps no requests, so that memory stays flat in a benchmark.
	NoRecord
	// Moonshot demands a type or anyOf, and not both, in each schema, and that what is required is described.
	Moonshot
	// Unverified refuses a summary of the reasoning, as OpenAI does to an organisation that it has not verified.
	Unverified
	// SmallPlan refuses a request whose size and output limit together pass 8,000 tokens, as Groq's free plan does.
	SmallPlan
	// FreeGemini has no quota for a model with "pro" in its name.
	FreeGemini
	// SeveralWorkspaces demands the header that names an Anthropic workspace.
	SeveralWorkspaces
	// Subscription refuses the OAuth token of a Claude subscription.
	Subscription
	// NoEagerInput refuses eager_input_streaming, as some servers that imitate Anthropic do.
	NoEagerInput
	// Plan holds Responses requests to the narrower form that a ChatGPT plan takes.
	Plan
)

// Server is a running fake. Until it is given a script it answers "pong".
type Server struct {
	URL string

	http    *httptest.Server
	options []Option
	stop    context.CancelFunc
	calls   atomic.Int64 // numbers the call ids

	mu          sync.Mutex
	script      func(Request) Reply
	requests    []Request
	violations  []string
	count       int
	refusals    int
	disconnects int
	connections int
	changed     chan struct{} // closed and replaced when a count changes
}

// New starts a server that closes with the test, and fails the test if it refused any request.
func New(t testing.TB, options ...Option) *Server {
	t.Helper()
	s := Start(options...)
	t.Cleanup(func() {
		s.Close()
		for _, v := range s.Violations() {
			t.Errorf("a real provider would have refused a request: %s", v)
		}
	})
	return s
}

// Start starts a server on a free local port. The caller closes it and reads its Violations.
func Start(options ...Option) *Server {
	ctx, stop := context.WithCancel(context.Background())
	s := &Server{options: options, stop: stop, changed: make(chan struct{})}
	s.Play(Reply{Text: "pong"})
	s.http = httptest.NewUnstartedServer(http.HandlerFunc(s.serve))
	s.http.Config.BaseContext = func(net.Listener) context.Context { return ctx }
	s.http.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.update(func() { s.connections++ })
		}
	}
	s.http.Start()
	s.URL = s.http.URL
	return s
}

// Close ends held replies and stops the server.
func (s *Server) Close() {
	s.stop()
	s.http.Close()
}

// Play answers with the replies in order, and then with the last one again.
func (s *Server) Play(replies ...Reply) {
	var next atomic.Int64
	s.Script(func(Request) Reply { return replies[min(int(next.Add(1)), len(replies))-1] })
}

// Script answers with what script returns. Concurrent requests call it concurrently.
func (s *Server) Script(script func(Request) Reply) { s.update(func() { s.script = script }) }

// Model describes a model that is reached through this server over api.
func (s *Server) Model(api string) llm.Model {
	model := llm.Model{
		Provider: "fake", ID: "scripted", Name: "Scripted", API: api, BaseURL: s.URL,
		ContextWindow: 200_000, WindowSource: "config", MaxTokens: 8192, Reasoning: true, Images: true,
	}
	if api == OpenAI || api == Responses {
		model.BaseURL += "/v1"
	}
	return model
}

// Requests returns the accepted requests, oldest first.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// LastRequest returns the newest accepted request. It panics if there is none.
func (s *Server) LastRequest() Request {
	requests := s.Requests()
	return requests[len(requests)-1]
}

// Violations returns the reason for each request that broke a rule.
func (s *Server) Violations() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.violations)
}

// Connections counts the connections that clients have opened.
func (s *Server) Connections() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.connections
}

// AwaitRequests waits until n requests in all have been accepted.
func (s *Server) AwaitRequests(ctx context.Context, n int) error {
	return s.await(ctx, "requests", &s.count, n)
}

// AwaitDisconnects waits until n clients in all have hung up on a reply that was being held back.
func (s *Server) AwaitDisconnects(ctx context.Context, n int) error {
	return s.await(ctx, "disconnects", &s.disconnects, n)
}

func (s *Server) await(ctx context.Context, what string, counter *int, n int) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	for {
		s.mu.Lock()
		have, changed := *counter, s.changed
		s.mu.Unlock()
		if have >= n {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return fmt.Errorf("saw %d of %d %s: %w", have, n, what, ctx.Err())
		}
	}
}

func (s *Server) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	close(s.changed)
	s.changed = make(chan struct{})
}

func (s *Server) has(option Option) bool { return slices.Contains(s.options, option) }

// route returns the API that a request is for, and the model if the address names it.
func route(r *http.Request) (api, model string) {
	if rest, ok := strings.CutPrefix(r.URL.Path, "/v1beta/models/"); ok && r.URL.Query().Get("alt") == "sse" {
		if model, ok := strings.CutSuffix(rest, ":streamGenerateContent"); ok {
			return Gemini, model
		}
	}
	if rest, ok := strings.CutPrefix(r.URL.EscapedPath(), "/model/"); ok {
		if escaped, operation, _ := strings.Cut(rest, "/"); operation == "converse-stream" {
			model, _ = url.PathUnescape(escaped) // an empty name is refused later
			return Bedrock, model
		}
	}
	return map[string]string{
		"/v1/chat/completions": OpenAI, "/v1/messages": Anthropic, "/v1/responses": Responses, "/openai/v1/responses": Responses, "/api/chat": Ollama,
		"/openai/v1/chat/completions": OpenAI, "/anthropic/v1/messages": Anthropic,
	}[r.URL.Path], ""
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	api, model := route(r)
	if api == "" || r.Method != http.MethodPost {
		writeError(w, api, Reply{Status: http.StatusNotFound, Error: "not found"})
		return
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return // the client left
	}
	req, err := s.read(api, model, r.Header, body)
	if err == nil && strings.HasPrefix(req.Header.Get("Authorization"), "AWS4") {
		req.Key, err = checkSignature(r, body)
	}
	if err != nil {
		s.update(func() { s.violations = append(s.violations, err.Error()) })
		writeError(w, api, Reply{Status: http.StatusBadRequest, Error: err.Error()})
		return
	}
	if reply, refused := s.accountRefusal(req); refused {
		s.update(func() { s.refusals++ })
		writeError(w, api, reply)
		return
	}
	var script func(Request) Reply
	s.update(func() {
		script = s.script
		s.count++
		if !s.has(NoRecord) {
			s.requests = append(s.requests, req)
		}
	})
	if err := s.respond(r.Context(), w, req, script(req)); errors.Is(err, context.Canceled) {
		s.update(func() { s.disconnects++ })
	}
}
