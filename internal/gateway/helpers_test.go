package gateway

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/tidwall/gjson"

	"chela/internal/app/builtin"
	"chela/internal/config"
	"chela/internal/gateway/logfile"
	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
)

const (
	token    = "test-token-0123456789abcdef"
	mainKey  = apptest.Main
	patience = time.Minute
)

// rig is a gateway under test, on a free port.
type rig struct {
	*apptest.Rig
	server      *Server
	stop, force context.CancelFunc
	stopped     func()
}

// start serves a config that has the given members. Its token is token unless they say otherwise.
func start(t *testing.T, members string, adjust ...func(*timing)) *rig {
	t.Helper()
	r := &rig{Rig: apptest.New(t, apptest.Setup{Config: members})}
	r.Env["CHELA_GATEWAY_TOKEN"] = token
	r.serve(adjust...)
	return r
}

func (r *rig) serve(adjust ...func(*timing)) {
	r.Helper()
	opts := Options{Stderr: io.Discard, timing: defaultTiming()}
	opts.timing.poll = 10 * time.Millisecond
	for _, change := range adjust {
		change(&opts.timing)
	}
	opts.Load = func() (*config.Config, error) {
		cfg, err := config.Load(r.Env, builtin.Registry())
		if err == nil && cfg.Gateway.Port == 18789 {
			cfg.Gateway.Port = 0
		}
		return cfg, err
	}
	cfg, err := opts.Load()
	r.Must(err)
	r.App.Reconfigure(cfg)
	server, err := Listen(r.App, opts)
	r.Must(err)
	stop, endStop := context.WithCancel(context.Background())
	force, endForce := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- server.Serve(stop, force) }()
	stopped := sync.OnceFunc(func() { r.Must(<-done) })
	r.server, r.stop, r.force, r.stopped = server, endStop, endForce, stopped
	r.Cleanup(func() { endStop(); endForce(); stopped() })
	if cfg.Gateway.TLS.Enabled {
		r.Must(dial(r.localTarget()))
	} else {
		r.get("/healthz")
	}
}

func (r *rig) modelAsked(times int) {
	r.Helper()
	check.Eventually(r, "the model", func() bool { return len(r.Model.Requests()) >= times })
}

func (r *rig) log() string {
	return check.ReadFile(r, logfile.Path(r.State))
}

// get sends a request with headers given as "Name: value".
func (r *rig) get(path string, headers ...string) (int, string) {
	r.Helper()
	return r.request(http.MethodGet, path, "", headers...)
}

func (r *rig) request(method, path, body string, headers ...string) (int, string) {
	r.Helper()
	request, err := http.NewRequest(method, "http"+strings.TrimPrefix(r.server.URL(), "ws")+path, strings.NewReader(body))
	r.Must(err)
	request.Close = true
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		if request.Header.Set(name, value); name == "Host" {
			request.Host = value
		}
	}
	response, err := http.DefaultClient.Do(request)
	r.Must(err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	r.Must(err)
	return response.StatusCode, string(data)
}

func bearer(secret string) string { return "Authorization: Bearer " + secret }

// peer is a client that remembers every frame, and shares no code with the real one.
type peer struct {
	*rig
	socket *websocket.Conn
	frames []gjson.Result
	sent   int
}

func (r *rig) open() *peer {
	r.Helper()
	socket, _, err := websocket.Dial(r.Context(), r.server.URL(), nil) //nolint:bodyclose // Dial closes it
	r.Must(err)
	socket.SetReadLimit(-1)
	r.Cleanup(func() { _ = socket.CloseNow() })
	p := &peer{rig: r, socket: socket}
	p.await("event", "connect.challenge")
	return p
}

// hello connects, with members that overrule the usual parameters.
func (p *peer) hello(members string) gjson.Result {
	p.Helper()
	return p.call("connect", `{"minProtocol":3,"maxProtocol":4,"caps":["tool-events"],"auth":{"token":%q}%s}`, token, members)
}

func (r *rig) connect() *peer {
	r.Helper()
	p := r.open()
	want(r, p.hello(""), "ok", "true")
	return p
}

func (p *peer) write(text string) {
	p.Helper()
	p.Must(p.socket.Write(p.Context(), websocket.MessageText, []byte(text)))
}

func (p *peer) send(method, params string, args ...any) (id string) {
	p.Helper()
	p.sent++
	id = fmt.Sprint("r", p.sent)
	p.write(fmt.Sprintf(`{"type":"req","id":%q,"method":%q,"params":%s}`, id, method, fmt.Sprintf(params, args...)))
	return id
}

func (p *peer) call(method, params string, args ...any) gjson.Result {
	p.Helper()
	return p.await("id", p.send(method, params, args...))
}

func (p *peer) say(id, message string) gjson.Result {
	p.Helper()
	return p.call("chat.send", `{"sessionKey":"main","idempotencyKey":%q,"message":%q}`, id, message)
}

func (p *peer) read() error {
	ctx, cancel := context.WithTimeout(p.Context(), patience)
	defer cancel()
	_, data, err := p.socket.Read(ctx)
	if err == nil {
		p.frames = append(p.frames, gjson.ParseBytes(data))
	}
	return err
}

// matches takes pairs of a path and its values, joined by |.
func matches(frame gjson.Result, pairs ...string) bool {
	for pair := range slices.Chunk(pairs, 2) {
		if !slices.Contains(strings.Split(pair[1], "|"), frame.Get(pair[0]).String()) {
			return false
		}
	}
	return true
}

// await returns the first frame, seen or to come, that matches.
func (p *peer) await(pairs ...string) gjson.Result {
	p.Helper()
	return p.frames[p.indexOf(pairs...)]
}

func (p *peer) indexOf(pairs ...string) int {
	p.Helper()
	for i := 0; ; i++ {
		if i == len(p.frames) {
			if err := p.read(); err != nil {
				p.Fatalf("waiting for %q: %v\n%.5000s", pairs, err, fmt.Sprint(p.frames))
			}
		}
		if matches(p.frames[i], pairs...) {
			return i
		}
	}
}

func (p *peer) seen(pairs ...string) []gjson.Result {
	return slices.DeleteFunc(slices.Clone(p.frames), func(f gjson.Result) bool { return !matches(f, pairs...) })
}

func (p *peer) finalEvent(runID string) gjson.Result {
	p.Helper()
	return p.await("event", "chat", "payload.runId", runID, "payload.state", "final|aborted|error").Get("payload")
}

func (p *peer) closedWith(code websocket.StatusCode) {
	p.Helper()
	err := p.read()
	for err == nil {
		err = p.read()
	}
	check.Equal(p, websocket.CloseStatus(err), code, "closed with", err)
}

func want(t testing.TB, frame gjson.Result, pairs ...string) {
	t.Helper()
	if !matches(frame, pairs...) {
		t.Errorf("want %q in %.2000s", pairs, frame.Raw)
	}
}
