package cli

import (
	"context"
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/tidwall/gjson"

	"chela/internal/api/discovery"
	"chela/internal/config"
	"chela/internal/core/work"
	"chela/internal/store"
	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
)

const gatewayToken = "gateway-token-0123456789abcdef"

// background is a command that runs until it is stopped.
type background struct {
	check.Buffer
	url  string
	stop func() int
}

func inBackground(t *testing.T, env config.Env, args ...string) *background {
	ctx, cancel := context.WithCancel(context.Background())
	b, status := &background{}, make(chan int)
	go func() {
		status <- Main(ctx, &System{Env: env, Stdin: strings.NewReader(""), Stdout: b, Stderr: b}, args)
	}()
	b.stop = sync.OnceValue(func() int {
		cancel()
		return <-status
	})
	t.Cleanup(func() { b.stop() })
	return b
}

func (b *background) await(t *testing.T, text string) {
	t.Helper()
	for end := time.Now().Add(time.Minute); !strings.Contains(b.String(), text); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("%q never came in %q", text, b.String())
		}
	}
}

func startGateway(t *testing.T, rig *apptest.Rig, flags ...string) *background {
	t.Helper()
	b := inBackground(t, rig.Env, append([]string{"gateway", "run", "--port", "0", "--allow-unconfigured"}, flags...)...)
	b.await(t, "gateway ready")
	info, err := discovery.Find(rig.State)
	rig.Must(err)
	b.url = info.URL
	return b
}

// exits runs a command, checks its status, and returns its stdout, or its stderr if it failed.
func exits(t *testing.T, status int, env config.Env, args ...string) string {
	t.Helper()
	var stdout, stderr check.Buffer
	sys := &System{Env: env, Dir: env["HOME"], Stdin: strings.NewReader(""), Stdout: &stdout, Stderr: &stderr}
	if got := Main(t.Context(), sys, args); got != status {
		t.Fatalf("%v: status %d, want %d\n%s%s", args, got, status, stdout.String(), stderr.String())
	}
	if status != 0 {
		return stderr.String()
	}
	return stdout.String()
}

func TestCommandsGoThroughTheRunningGateway(t *testing.T) {
	rig := apptest.New(t, apptest.Setup{})
	check.Contains(t, exits(t, 0, rig.Env, "status"), "not running", "fake/a")
	check.Contains(t, exits(t, exitFailed, rig.Env, "health"), "no gateway is running")

	g := startGateway(t, rig, "--token", gatewayToken) // which the other commands are not told
	follow := inBackground(t, rig.Env, "logs", "--follow")
	follow.await(t, "gateway ready")
	check.Contains(t, exits(t, 0, rig.Env, "agent", "--message", "ping"), "pong")
	follow.await(t, "run ended runId=")
	check.Contains(t, exits(t, 0, rig.Env, "health"), "OK", "auth token")
	check.Contains(t, exits(t, 0, rig.Env, "status", "--json"), `"sessions": 1`, strings.TrimPrefix(g.url, "ws://"))
	check.Contains(t, exits(t, 0, rig.Env, "gateway", "call", "chat.history", "--params", `{"sessionKey":"main"}`), "pong")
	check.Contains(t, exits(t, 0, rig.Env, "gateway", "call", "agent", "--expect-final", "--params", `{"message":"x","idempotencyKey":"k"}`), "pong")
	check.Contains(t, exits(t, exitFailed, rig.Env, "gateway", "call", "nothing"), "unknown method")
	check.Contains(t, exits(t, exitUsage, rig.Env, "gateway", "call", "health", "--params", "[]"), "JSON object")
	check.Contains(t, exits(t, exitFailed, rig.Env, "gateway", "run", "--port", "0"), "already running", g.url)

	rig.Must(os.WriteFile(filepath.Join(rig.State, "chela.json"), []byte("{gateway: "), 0o600))
	g.await(t, "not reloaded")
	check.Contains(t, exits(t, 0, rig.Env, "status"), "last good one", "chela.json:1")
	check.Equal(t, g.stop(), 0, "the gateway exited")
	if last := exits(t, 0, rig.Env, "logs", "--json", "--limit", "1"); gjson.Get(last, "msg").Str != "gateway stopped" {
		t.Errorf("the last line of the log is %s", last)
	}
	check.Contains(t, exits(t, exitUsage, rig.Env, "gateway", "run", "--port", "0"), "chela.json:1")
}

func TestGatewayRefusesToStart(t *testing.T) {
	rig := apptest.New(t, apptest.Setup{})
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Must(err)
	defer taken.Close()
	port := fmt.Sprint(taken.Addr().(*net.TCPAddr).Port)
	check.Contains(t, exits(t, exitFailed, rig.Env, "gateway", "run", "--port", port), "port "+port+" is already in use")
	for flags, problem := range map[string]string{
		"--bind lan --auth none": "anyone on the network", "--auth password": "needs gateway.auth.password",
		"--bind custom": "customBindHost", "--bind all": "unknown --bind", "--auth maybe": "unknown --auth", "--port 70000": "65535",
	} {
		check.Contains(t, exits(t, exitUsage, rig.Env, strings.Fields("gateway run --port 0 "+flags)...), problem)
	}
	startGateway(t, rig) // none of those kept the state folder
}

func TestARemoteGatewayIsUsedOrItsAbsenceIsAnError(t *testing.T) {
	far, near := apptest.New(t, apptest.Setup{}), apptest.New(t, apptest.Setup{})
	g := startGateway(t, far, "--token", gatewayToken)
	check.Contains(t, exits(t, 0, near.Env, "agent", "--url", g.url, "--token", gatewayToken, "--message", "ping"), "pong")
	check.Contains(t, exits(t, exitFailed, near.Env, "health", "--url", g.url, "--token", "wrong"), "unauthorized")
	check.Contains(t, exits(t, exitUsage, near.Env, "health", "--url", "example"), "must look like")
	env := maps.Clone(near.Env)
	env["OPENCLAW_GATEWAY_URL"], env["OPENCLAW_GATEWAY_TOKEN"] = g.url, gatewayToken
	check.Contains(t, exits(t, 0, env, "logs"), "gateway ready")

	near.Config(fmt.Sprintf(`gateway: {mode: "remote", remote: {url: "%s/", token: %q}}`, g.url, gatewayToken))
	check.Contains(t, exits(t, 0, near.Env, "agent", "--message", "ping"), "pong")
	check.Contains(t, exits(t, 0, near.Env, "health", "--url", g.url), "OK")
	g.stop()
	check.Contains(t, exits(t, exitFailed, near.Env, "agent", "--message", "ping"), "cannot be reached")
	if here, there := len(near.Model.Requests()), len(far.Model.Requests()); here != 0 || there != 2 {
		t.Errorf("%d turns ran here and %d there", here, there)
	}
}

func TestAStoredTokenGoesToNoOtherAddress(t *testing.T) {
	connects := make(chan string, 1)
	other := check.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		socket, err := websocket.Accept(w, r, nil)
		if err != nil {
			return
		}
		_ = socket.Write(r.Context(), websocket.MessageText, []byte(`{"type":"event","event":"connect.challenge"}`))
		_, data, _ := socket.Read(r.Context())
		connects <- string(data)
		_ = socket.CloseNow()
	}))
	rig := apptest.New(t, apptest.Setup{Config: `gateway: {auth: {token: "own-secret"}, remote: {url: "ws://gateway.invalid", token: "far-secret"}}`})
	rig.Env["CHELA_GATEWAY_TOKEN"] = "env-secret"
	startGateway(t, rig)
	exits(t, exitFailed, rig.Env, "health", "--url", other.URL)
	check.Equal(t, gjson.Get(<-connects, "params.auth").Raw, "{}", "the other server was sent")
}

func TestACommandSeesTheGatewaysConfigAsJustSaved(t *testing.T) {
	rig := apptest.New(t, apptest.Setup{})
	startGateway(t, rig)
	exits(t, 0, rig.Env, "config", "set", "agents.defaults.model", "fake/b")
	check.Contains(t, exits(t, 0, rig.Env, "agent", "--json", "-m", "ping"), `"model": "b"`)

	rig.Must(os.WriteFile(filepath.Join(rig.State, "chela.json"), []byte("{"), 0o600))
	check.Contains(t, exits(t, 0, rig.Env, "agent", "--json", "-m", "ping"), `"model": "b"`)
	check.Contains(t, exits(t, exitUsage, rig.Env, "agent", "--local", "-m", "ping"), "chela.json:1")
}

func TestALocalMessageDoesNotJoinOneThatTheGatewayAccepted(t *testing.T) {
	rig := apptest.New(t, apptest.Setup{})
	db, err := store.Open(t.Context(), rig.State, store.Options{})
	rig.Must(err)
	defer db.Close()
	ahead := apptest.Input("the gateway's, which has yet to get the session")
	ahead.ID, ahead.From, ahead.Mode = "ahead", work.Sender{Channel: "cli", Owner: true}, work.Followup
	_, err = db.Accept(t.Context(), ahead, store.QueueLimits{MaxWaiting: 1})
	rig.Must(err)
	if got := exits(t, 0, rig.Env, "agent", "--local", "-m", "mine"); got != "pong\n" || len(rig.Model.Requests()) != 2 {
		t.Errorf("printed %q after %d requests", got, len(rig.Model.Requests()))
	}
}
