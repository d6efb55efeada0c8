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

	"chela/internal/api"
	"chela/internal/api/protocol"
	"chela/internal/base/errs"
	"chela/internal/core/event"
	"chela/internal/core/llm"
	"chela/internal/core/transcript"
	"chela/internal/engine/runner"
	"chela/internal/gateway"
	"chela/internal/store"
	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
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

func start(t testing.TB) remote {
	rig := apptest.New(t, apptest.Setup{Config: `gateway: {auth: {token: "the-token"}, maxBodyBytes: 200000, drainSeconds: 0, reload: {mode: "off"}}`})
	cfg := apptest.LoadConfig(rig, rig.Env)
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

func TestErrorsKeepTheirIdentity(t *testing.T) {
	r, ctx := start(t), t.Context()
	is := func(want error) func(any, error) {
		return func(_ any, err error) {
			t.Helper()
			check.ErrorIs(t, err, want)
		}
	}
	ignore := func(event.Event) {}
	r.Say("ping")
	is(store.ErrNotFound)(api.FindSession.Call(ctx, r.Client, api.FindRequest{Name: "nothing"}))
	is(errs.ErrInvalid)(api.GetUsage.Call(ctx, r.Client, api.UsageRequest{}))
	is(errs.ErrInvalid)(api.RunTurn.Call(ctx, r.Client, api.TurnRequest{Input: apptest.Input(strings.Repeat("x", 300_000)), OnEvent: ignore}))
	is(store.ErrExists)(api.ImportSession.Call(ctx, r.Client, api.ImportRequest{SessionKey: "main"}))
	is(nil)(api.ChangeSession.Call(ctx, r.Client, api.ChangeRequest{SessionKey: apptest.Main, Action: api.Archive}))
	is(store.ErrArchived)(api.RunTurn.Call(ctx, r.Client, api.TurnRequest{Input: apptest.Input("ping"), OnEvent: ignore}))

	r = start(t)
	r.Model.Play(fakemodel.Reply{Hang: true})
	r.onceAsked(r.stop)
	is(runner.ErrDeferred)(api.RunTurn.Call(ctx, r.Client, api.TurnRequest{Input: apptest.Input("ping"), OnEvent: ignore}))
}

func TestAConversationLargerThanAFrameGoesThereAndBack(t *testing.T) {
	r := start(t)
	var entries []transcript.Entry
	for n := range 70 {
		e := transcript.Of(llm.UserText(strings.Repeat("<蟹>", 14_000)))
		e.Seq = int64(n + 1)
		entries = append(entries, e)
	}
	session, err := api.ImportSession.Call(t.Context(), r.Client, api.ImportRequest{SessionKey: "big", Entries: entries})
	r.Must(err)
	back, err := api.ReadEntries.Call(t.Context(), r.Client, api.EntriesRequest{SessionID: session.ID, From: 1, To: session.Entries + 1})
	if err != nil || !reflect.DeepEqual(back, entries) {
		t.Errorf("%d entries came back: %v", len(back), err)
	}
}

func TestAnUploadFitsTheGatewaysFrames(t *testing.T) {
	r := start(t)
	content := strings.Repeat("0123456", 100_000)
	id, err := api.Upload(t.Context(), r.Client, strings.NewReader(content))
	r.Must(err)
	_, err = api.SaveUpload.Call(t.Context(), r.Client, api.SaveRequest{UploadID: api.UploadID{ID: id}, Name: "digits"})
	r.Must(err)
	check.Equal(t, r.Read("digits") == content, true)
}

func TestATurnSurvivesItsConnectionAndRunsOnce(t *testing.T) {
	r, gate := start(t), make(chan struct{})
	r.Model.Play(fakemodel.Reply{Text: "once", Gate: gate})
	r.onceAsked(r.tunnel.cut)
	outcome, err := api.RunTurn.Call(t.Context(), r.Client, api.TurnRequest{Input: apptest.Input("ping"), OnEvent: func(e event.Event) {
		if e.Kind == event.Notice {
			close(gate)
		}
	}})
	if err != nil || outcome.Reply != "once" || len(r.Model.Requests()) != 1 {
		t.Errorf("%+v, %v, after %d requests", outcome, err, len(r.Model.Requests()))
	}
}

func TestATurnGivesUpOnAGatewayThatStaysAway(t *testing.T) {
	r := start(t)
	r.reconnectTimeout = 100 * time.Millisecond
	r.Model.Play(fakemodel.Reply{Hang: true})
	r.onceAsked(func() { _ = r.tunnel.Close(); r.tunnel.cut() })
	_, err := api.RunTurn.Call(t.Context(), r.Client, api.TurnRequest{Input: apptest.Input("ping"), OnEvent: func(event.Event) {}})
	check.ErrorContains(t, err, "will still answer")
}
