package mcp

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"chela/internal/host/child"
	"chela/internal/testkit/check"
	"chela/internal/tools/mcp/oauthtest"
)

// newProtectedRig configures the server s behind an authority, with further keys.
func newProtectedRig(t *testing.T, keys string) (*rig, *oauthtest.Authority) {
	r := newRig(t, "")
	server := newServer(r.log)
	authority := oauthtest.Protect(t, sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, nil))
	t.Cleanup(func() { r.Close() }) // The HTTP server waits for its clients.
	r.reload(fmt.Sprintf(`servers: {s: {url: "%s?team=1", %s}}`, authority.URL, keys))
	return r, authority
}

func (r *rig) login(browser oauthtest.Browser) {
	r.Helper()
	check.Must(r, Login(r.Context(), r.cfg, "s", &browser))
	if report := r.Check(r.Context(), "s"); report.Failed() {
		r.Fatal(report)
	}
	check.Must(r, SignInProblem(r.cfg, "s"))
}

// expireIn moves the end of the stored token.
func (r *rig) expireIn(left time.Duration) {
	a := newAccount(r.cfg, "s", nil)
	g, err := a.load()
	g.Issued, g.Expires = time.Now().Add(-time.Hour), time.Now().Add(left)
	check.Must(r, err, a.save(g))
}

const runLogin = "run `chela mcp login s`"

func TestAServerThatWantsASignInSaysSoUntilItHasOne(t *testing.T) {
	r, authority := newProtectedRig(t, "")
	check.Equal(t, len(r.tools())+len(r.tools()), 0, "tools before")
	check.Equal(t, len(r.notices), 1, r.notices)
	check.Contains(t, r.notices, "it wants a sign-in", runLogin)
	check.Equal(t, r.Check(t.Context())[0].NeedsSignIn, true)
	check.ErrorContains(t, SignInProblem(r.cfg, "s"), runLogin)

	r.login(oauthtest.Browser{})
	r.restart()
	r.expect("s__echo", `{"a":1}`, `{"a":1}`)
	tokens := authority.Change(nil)
	check.Omits(t, r.secrets.Mask(tokens.Access+" "+tokens.Refresh), tokens.Access, tokens.Refresh)

	removed, err := Logout(t.Context(), r.cfg, "s")
	check.Must(t, err)
	check.Equal(t, removed, true)
	r.expect("s__echo", `{}`, "it was not run", runLogin)
	check.Equal(t, len(r.notices), 2, "the owner is told at the call")
	r.logged("call echo", 1)
}

// checkFromProcesses has several processes connect to the server at the same moment.
func (r *rig) checkFromProcesses(count int) {
	self, _ := os.Executable()
	start, release, err := os.Pipe()
	check.Must(r, err)
	defer start.Close()
	outputs := map[*exec.Cmd]io.Reader{}
	for range count {
		cmd := exec.CommandContext(r.Context(), self, "check", r.dir)
		cmd.Stdin, cmd.Env = start, append(os.Environ(), "GORACE=atexit_sleep_ms=0")
		outputs[cmd], err = cmd.StdoutPipe()
		check.Must(r, err, cmd.Start())
		_, err = outputs[cmd].Read(make([]byte, 1)) // It is ready.
		check.Must(r, err)
	}
	check.Must(r, release.Close())
	for cmd, output := range outputs {
		report, err := io.ReadAll(output)
		check.Must(r, err, cmd.Wait())
		check.Contains(r, string(report), "s: ready")
	}
}

func TestClosingWaitsUntilARenewalIsSaved(t *testing.T) {
	r, authority := newProtectedRig(t, "")
	r.login(oauthtest.Browser{})
	r.restart()
	spent, closed := make(chan struct{}), make(chan struct{})
	authority.Change(func(s *oauthtest.State) {
		s.OnRenewal = func() {
			close(spent)
			select {
			case <-closed:
			case <-time.After(200 * time.Millisecond): // Close is waiting, as it should.
			}
		}
	})
	r.expireIn(-time.Second)
	account := r.servers["s"].endpoint.account
	go func() { _, _ = account.token(t.Context(), "") }() // as the SDK's goroutine does that reopens a stream
	<-spent
	r.Close()
	saved, err := account.load()
	close(closed)
	check.Must(t, err)
	check.Equal(t, saved.Refresh, authority.Change(nil).Refresh)
}

func TestATokenIsRenewedOnceAmongProcesses(t *testing.T) {
	r, authority := newProtectedRig(t, `auth: "oauth", headers: {authorization: "Bearer ignored-0123456789"}`)
	check.ErrorContains(t, SignInProblem(r.cfg, "s"), runLogin)
	r.login(oauthtest.Browser{Elsewhere: true})
	r.expireIn(-time.Second)
	r.checkFromProcesses(3)
	check.Equal(t, authority.Change(nil).Renewals, 1, "after it expired")
	authority.Change(func(s *oauthtest.State) { s.Access = "" })
	r.checkFromProcesses(3)
	check.Equal(t, authority.Change(nil).Renewals, 2, "after the server rejected it")

	authority.Change(func(s *oauthtest.State) { s.Access = "" })
	r.expect("s__echo", `{"b":2}`, `{"b":2}`)
	r.logged("call echo", 1)
}

func TestAnOutageKeepsTheSignInAndARevocationEndsIt(t *testing.T) {
	r, authority := newProtectedRig(t, "")
	r.login(oauthtest.Browser{})
	authority.Change(func(s *oauthtest.State) { s.Down = true })
	r.expireIn(30 * time.Second)
	r.expect("s__echo", `{"a":1}`, `{"a":1}`)
	r.expireIn(-time.Second)
	check.Omits(t, r.expect("s__echo", `{}`, "it was not run", "could not be renewed"), runLogin)
	check.Must(t, SignInProblem(r.cfg, "s"))

	authority.Change(func(s *oauthtest.State) { s.Down = false })
	r.expect("s__echo", `{"a":2}`, `{"a":2}`)

	authority.Change(func(s *oauthtest.State) { s.Access, s.Refresh = "", "" })
	r.expect("s__echo", `{}`, "its sign-in has ended", runLogin)
	check.ErrorContains(t, SignInProblem(r.cfg, "s"), "its sign-in has ended")
	r.login(oauthtest.Browser{})
}

func TestTheNextSignInAsksForTheScopeThatWasMissing(t *testing.T) {
	r, authority := newProtectedRig(t, "")
	r.login(oauthtest.Browser{})
	authority.Change(func(s *oauthtest.State) { s.NeededScope = "write" })
	r.expect("s__echo", `{}`, "more rights", runLogin)
	r.login(oauthtest.Browser{})
	state := authority.Change(nil)
	check.EqualText(t, union(state.Scopes), "[read write]")
	check.Equal(t, state.Renewals, 0)
}

func TestATokenGoesToNoOtherAddress(t *testing.T) {
	r, _ := newProtectedRig(t, "")
	r.login(oauthtest.Browser{})
	var asked, withToken atomic.Int32
	other := check.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		asked.Add(1)
		withToken.Add(int32(len(req.Header.Values("Authorization"))))
		w.WriteHeader(http.StatusUnauthorized)
	}))
	r.reload(fmt.Sprintf(`servers: {s: {url: "%s/mcp"}}`, other.URL))
	check.Contains(t, r.Check(t.Context()).String(), runLogin)
	check.Equal(t, asked.Load() > 0 && withToken.Load() == 0, true)
	check.ErrorContains(t, Login(t.Context(), r.cfg, "s", &oauthtest.Browser{}), "could not sign in to s")
}

func TestAnAppThatTheUserRegistered(t *testing.T) {
	const redirect = "https://app.example/done"
	r, authority := newProtectedRig(t, "")
	authority.Change(func(s *oauthtest.State) { s.Closed, s.Clients["mine"] = true, redirect })
	check.ErrorContains(t, Login(t.Context(), r.cfg, "s", &oauthtest.Browser{}), "oauth.clientId")
	r.reload(fmt.Sprintf(`servers: {s: {url: %q, oauth: {clientId: "mine", redirectUrl: %q, scope: "read extra"}}}`, authority.URL, redirect))
	r.login(oauthtest.Browser{Elsewhere: true})
	check.EqualText(t, union(authority.Change(nil).Scopes), "[extra read]")
}

func TestALoginThatCannotWorkIsRefusedAtOnce(t *testing.T) {
	r := newRig(t, `servers: {local: {command: "x"}, plain: {url: "http://mcp.invalid/mcp"}, keyed: {url: "https://mcp.invalid", headers: {Authorization: "k"}}}`)
	ctx, cancel := context.WithCancel(t.Context())
	cancel() // No request may be made.
	for name, want := range map[string]string{"local": "is a program", "plain": "unencrypted", "keyed": "Authorization header", "nope": "keyed, local and plain"} {
		check.ErrorContains(t, Login(ctx, r.cfg, name, &oauthtest.Browser{}), want)
	}
}

// TestRealOAuth signs in to the example server of the TypeScript SDK, whose folder is in $CHELA_TEST_MCP_SDK.
func TestRealOAuth(t *testing.T) {
	folder := os.Getenv("CHELA_TEST_MCP_SDK")
	if folder == "" {
		t.Skip("run scripts/test-real oauth")
	}
	r := newRig(t, "")
	port := check.FreePort(t)
	preload, err := filepath.Abs("../../../scripts/real/loopback.mjs")
	check.Must(t, err)
	p, err := child.Start(child.Spec{
		Command: "node", Args: []string{"--import", preload, filepath.Join(folder, "dist/esm/examples/server/simpleStreamableHttp.js"), "--oauth", "--oauth-strict"},
		Env: []string{"PATH=" + os.Getenv("PATH"), fmt.Sprint("MCP_PORT=", port), fmt.Sprint("MCP_AUTH_PORT=", check.FreePort(t))},
	})
	check.Must(t, err)
	t.Cleanup(func() { _ = p.Close() })
	check.Eventually(t, "its port", func() bool {
		conn, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", port))
		return err == nil && conn.Close() == nil
	})
	r.reload(fmt.Sprintf(`servers: {s: {url: "http://localhost:%d/mcp"}}`, port))
	for _, browser := range []oauthtest.Browser{{}, {Elsewhere: true}} {
		check.Contains(t, r.Check(t.Context()).String(), runLogin)
		r.login(browser)
		r.restart()
		r.expect("s__greet", `{"name":"世界"}`, "Hello, 世界!")
		_, err = Logout(t.Context(), r.cfg, "s")
		check.Must(t, err)
	}
}
