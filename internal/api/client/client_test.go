package client

import (
	"context"
	"errors"
	"io"
	"net"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"chela/internal/api/protocol"
	"chela/internal/app"
	"chela/internal/app/builtin"
	"chela/internal/config"
	"chela/internal/core/event"
	"chela/internal/core/llm"
	"chela/internal/core/transcript"
	"chela/internal/engine/runner"
	"chela/internal/gateway"
	"chela/internal/store"
	"chela/internal/testkit/apptest"
	"chela/internal/testkit/fakemodel"
)

// tunnel relays connections to a gateway, and can cut them.
type tunnel struct {
	net.Listener
	mu    sync.Mutex
	conns []net.Conn
}

func (t *tunnel) serve(to string) {
	for {
		near, err := t.Accept()
		if err != nil {
			return
		}
		far, err := net.Dial("tcp", to)
		if err != nil {
			_ = near.Close()
			continue
		}
		t.mu.Lock()
		t.conns = append(t.conns, near, far)
		t.mu.Unlock()
		for _, ends := range [][2]net.Conn{{near, far}, {far, near}} {
			go func() {
				_, _ = io.Copy(ends[0], ends[1])
				_ = ends[0].Close()
			}()
		}
	}
}

func (t *tunnel) cut() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, conn := range t.conns {
		_ = conn.Close()
	}
}

type remote struct {
	*apptest.Rig
	*Client
	tunnel *tunnel
	stop   func()
}

func start(t *testing.T) remote {
	rig := apptest.New(t, apptest.Setup{Config: `gateway: {auth: {token: "the-token"}, maxBodyBytes: 200000, drainSeconds: 0, reload: {mode: "off"}}`})
	cfg, err := config.Load(rig.Env, builtin.Registry())
	rig.Must(err)
	cfg.Gateway.Port = 0
	rig.App.Reconfigure(cfg)
	server, err := gateway.Listen(rig.App, gateway.Options{Stderr: io.Discard})
	rig.Must(err)
	ctx, stop := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- server.Serve(ctx, t.Context()) }()
	t.Cleanup(func() { stop(); rig.Must(<-done) })

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Must(err)
	r := remote{Rig: rig, tunnel: &tunnel{Listener: listener}, stop: stop}
	go r.tunnel.serve(strings.TrimPrefix(server.URL(), "ws://"))
	r.Client, err = Dial(t.Context(), func() (Target, error) {
		return Target{URL: "ws://" + listener.Addr().String(), Auth: protocol.Auth{Token: "the-token"}}, nil
	})
	rig.Must(err)
	t.Cleanup(func() { _ = errors.Join(r.Close(), listener.Close()) })
	return r
}

// onceAsked calls do when the model has its first request.
func (r remote) onceAsked(do func()) {
	go func() {
		if r.Model.AwaitRequests(r.Context(), 1) == nil {
			do()
		}
	}()
}

func TestAClientSeesWhatTheAppSees(t *testing.T) {
	r, ctx := start(t), t.Context()
	var text string
	outcome, err := r.Client.Turn(ctx, apptest.Input("ping"), func(e event.Event) { text += e.Text })
	if err != nil || outcome.Reply != "pong" || text != "pong" {
		t.Fatalf("%+v, %v, with the pieces %q", outcome, err, text)
	}
	for name, ask := range map[string]func(app.Service) (any, error){
		"Resolve":  func(s app.Service) (any, error) { return s.Resolve(ctx, app.Address{SessionID: "new"}) },
		"Find":     func(s app.Service) (any, error) { return s.Find(ctx, "", "main") },
		"Sessions": func(s app.Service) (any, error) { return s.Sessions(ctx, store.SessionFilter{Limit: 5}) },
		"Entries":  func(s app.Service) (any, error) { return s.Entries(ctx, outcome.SessionID, 2, 1<<62) },
		"Usage":    func(s app.Service) (any, error) { return s.Usage(ctx, 3) },
		"Status":   func(s app.Service) (any, error) { return s.Status(ctx) },
		"Stop":     func(s app.Service) (any, error) { return s.Stop(ctx, "main", "") },
	} {
		var answers [2]string
		for i, service := range []app.Service{r.App, r.Client} {
			answer, err := ask(service)
			r.Must(err)
			data, err := protocol.Marshal(answer)
			r.Must(err)
			answers[i] = string(data)
		}
		if answers[0] != answers[1] {
			t.Errorf("%s:\n%s\n%s", name, answers[0], answers[1])
		}
	}
}

func TestErrorsKeepTheirIdentity(t *testing.T) {
	r, ctx := start(t), t.Context()
	is := func(want error) func(any, error) {
		return func(_ any, err error) {
			t.Helper()
			if !errors.Is(err, want) {
				t.Errorf("got %v, want %v", err, want)
			}
		}
	}
	ignore := func(event.Event) {}
	r.Say("ping")
	is(store.ErrNotFound)(r.Find(ctx, "", "nothing"))
	is(app.ErrInvalid)(r.Usage(ctx, 0))
	is(app.ErrInvalid)(r.Client.Turn(ctx, apptest.Input(strings.Repeat("x", 300_000)), ignore))
	is(store.ErrExists)(r.Import(ctx, app.Import{SessionKey: "main"}))
	is(nil)(r.Change(ctx, apptest.Main, app.Archive))
	is(store.ErrArchived)(r.Client.Turn(ctx, apptest.Input("ping"), ignore))

	r = start(t)
	r.Model.Play(fakemodel.Reply{Hang: true})
	r.onceAsked(r.stop)
	is(runner.ErrDeferred)(r.Client.Turn(ctx, apptest.Input("ping"), ignore))
}

func TestAConversationLargerThanAFrameGoesThereAndBack(t *testing.T) {
	r := start(t)
	var entries []transcript.Entry
	for n := range 70 {
		e := transcript.Of(llm.UserText(strings.Repeat("<蟹>", 14_000)))
		e.Seq = int64(n + 1)
		entries = append(entries, e)
	}
	session, err := r.Import(t.Context(), app.Import{SessionKey: "big", Entries: entries})
	r.Must(err)
	back, err := r.Client.Entries(t.Context(), session.ID, 1, session.Entries+1)
	if err != nil || !reflect.DeepEqual(back, entries) {
		t.Errorf("%d entries came back: %v", len(back), err)
	}
}

func TestATurnSurvivesItsConnectionAndRunsOnce(t *testing.T) {
	r, gate := start(t), make(chan struct{})
	r.Model.Play(fakemodel.Reply{Text: "once", Gate: gate})
	r.onceAsked(r.tunnel.cut)
	outcome, err := r.Client.Turn(t.Context(), apptest.Input("ping"), func(e event.Event) {
		if e.Kind == event.Notice {
			close(gate)
		}
	})
	if err != nil || outcome.Reply != "once" || len(r.Model.Requests()) != 1 {
		t.Errorf("%+v, %v, after %d requests", outcome, err, len(r.Model.Requests()))
	}
}

func TestATurnGivesUpOnAGatewayThatStaysAway(t *testing.T) {
	r := start(t)
	r.patience = 100 * time.Millisecond
	r.Model.Play(fakemodel.Reply{Hang: true})
	r.onceAsked(func() { _ = r.tunnel.Close(); r.tunnel.cut() })
	if _, err := r.Client.Turn(t.Context(), apptest.Input("ping"), func(event.Event) {}); err == nil || !strings.Contains(err.Error(), "will still answer") {
		t.Errorf("got %v", err)
	}
}
