package credential

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"chela/internal/base/secret"
	"chela/internal/core/llm"
	"chela/internal/testkit/check"
)

const expiredFile = `{"version":1,"usageStats":{"p:me":{"lastUsed":12345678901234567890}},"profiles":{
	"p:me":{"type":"oauth","provider":"p","access":"access-token-0","refresh":"refresh-token-0","expires":1000,"email":"我@example.com"},
	"q:key":{"type":"api_key","provider":"q","key":"another-key"}}}`

func newStore(t testing.TB, text string) Store {
	s := Store{Path: filepath.Join(t.TempDir(), "auth-profiles.json"), Secrets: &secret.Set{}}
	check.WriteFile(t, s.Path, text)
	return s
}

func first(t *testing.T, s Store) Profile {
	t.Helper()
	profiles, err := s.Profiles()
	if err != nil || len(profiles) == 0 {
		t.Fatalf("profiles = %v, %v", profiles, err)
	}
	return profiles[0]
}

func serve(t *testing.T, handler http.HandlerFunc) Endpoint {
	server := check.Serve(t, handler)
	return Endpoint{TokenURL: server.URL, ClientID: "client"}
}

// rotating is a token server on which each refresh token works once.
func rotating(t *testing.T, before func()) (Endpoint, *atomic.Int32) {
	var calls, issued atomic.Int32
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		calls.Add(1)
		n := issued.Load()
		if r.PostFormValue("grant_type") != "refresh_token" || r.PostFormValue("client_id") != "client" ||
			r.PostFormValue("refresh_token") != fmt.Sprint("refresh-token-", n) || !issued.CompareAndSwap(n, n+1) {
			http.Error(w, `{"error":{"code":"refresh_token_reused"}}`, http.StatusUnauthorized)
			return
		}
		before()
		fmt.Fprintf(w, `{"access_token":"access-token-%d","refresh_token":"refresh-token-%[1]d","expires_in":600}`, n+1)
	}), &calls
}

// TestMain turns the test binary into a process that wants the token in three goroutines.
func TestMain(m *testing.M) {
	path := os.Getenv("TEST_PROFILES")
	if path == "" {
		os.Exit(m.Run())
	}
	profiles, _ := Store{Path: path}.Profiles()
	key := profiles[0].Key(Endpoint{TokenURL: os.Getenv("TEST_TOKEN_URL"), ClientID: "client"})
	fmt.Fprintln(os.Stdout, "ready")
	_, _ = io.Copy(io.Discard, os.Stdin)
	var wg sync.WaitGroup
	for range 3 {
		wg.Go(func() {
			value, err := key.Secret(context.Background())
			fmt.Fprintln(os.Stdout, value, err)
		})
	}
	wg.Wait()
}

type helperProcess struct {
	*exec.Cmd
	start io.Closer
	out   *bufio.Reader
}

func spawn(t *testing.T, path string, at Endpoint) helperProcess {
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env = append(os.Environ(), "TEST_PROFILES="+path, "TEST_TOKEN_URL="+at.TokenURL, "GORACE=atexit_sleep_ms=0")
	in, _ := cmd.StdinPipe()
	out, _ := cmd.StdoutPipe()
	check.Must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	c := helperProcess{cmd, in, bufio.NewReader(out)}
	if line, err := c.out.ReadString('\n'); line != "ready\n" {
		t.Fatalf("child said %q, %v", line, err)
	}
	return c
}

func TestExpiredTokenIsRefreshedOnceAcrossProcesses(t *testing.T) {
	s := newStore(t, expiredFile)
	at, calls := rotating(t, func() { time.Sleep(200 * time.Millisecond) })
	link := filepath.Join(t.TempDir(), "linked.json")
	if os.Symlink(s.Path, link) != nil {
		link = s.Path
	}
	var children []helperProcess
	for _, path := range []string{s.Path, s.Path, s.Path, link, link} {
		children = append(children, spawn(t, path, at))
	}
	for _, c := range children {
		_ = c.start.Close()
	}
	for _, c := range children {
		if out, _ := io.ReadAll(c.out); string(out) != strings.Repeat("access-token-1 <nil>\n", 3) {
			t.Errorf("a process got:\n%s", out)
		}
	}
	check.Equal(t, calls.Load(), 1, "refreshes")
}

func TestASignInIsRenewedOnceAcrossProcessesAndOnlyAtItsIssuer(t *testing.T) {
	s := newStore(t, "")
	issuer, calls := rotating(t, func() {})
	configured := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the token went to the server in the config") })
	_, err := s.SaveSignIn(t.Context(), "p", Session{SignIn: SignIn{TokenURL: issuer.TokenURL}, Access: "access-token-0", Refresh: "refresh-token-0", ClientID: "client"})
	check.Must(t, err)
	processes := []helperProcess{spawn(t, s.Path, configured), spawn(t, s.Path, configured), spawn(t, s.Path, configured)}
	for _, p := range processes {
		_ = p.start.Close()
	}
	for _, p := range processes {
		out, _ := io.ReadAll(p.out)
		check.Equal(t, string(out), strings.Repeat("access-token-1 <nil>\n", 3))
	}
	check.Equal(t, calls.Load(), 1, "refreshes")
}

func TestLockEndsWithAKilledProcess(t *testing.T) {
	s := newStore(t, expiredFile)
	arrived := make(chan struct{})
	c := spawn(t, s.Path, serve(t, func(_ http.ResponseWriter, r *http.Request) {
		_ = r.ParseForm()
		close(arrived)
		<-r.Context().Done()
	}))
	_ = c.start.Close()
	<-arrived

	at, _ := rotating(t, func() {})
	key := first(t, s).Key(at)
	impatient, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err := key.Secret(impatient)
	check.ErrorIs(t, err, context.DeadlineExceeded, "waiting for the lock ended with")
	check.Must(t, c.Process.Kill())
	if got, err := key.Secret(t.Context()); got != "access-token-1" {
		t.Errorf("after the kill: %q, %v", got, err)
	}
}

func TestRefreshIsSavedWholeEvenIfTheCallerLeaves(t *testing.T) {
	s := newStore(t, "\ufeff"+strings.ReplaceAll(expiredFile, "\n", "\r\n"))
	ctx, cancel := context.WithCancel(t.Context())
	at, _ := rotating(t, cancel)
	before := first(t, s)
	check.Equal(t, before.Status(at).State, Renewable, "an expired token is shown as")
	_, err := before.Key(at).Secret(ctx)
	check.Must(t, err)
	check.Omits(t, s.Secrets.Mask("access-token-1 refresh-token-1 another-key"), "-")
	for path, want := range map[string]string{
		"profiles.p:me.refresh": `"refresh-token-1"`, "profiles.p:me.email": `"我@example.com"`,
		"profiles.q:key.key": `"another-key"`, "usageStats.p:me.lastUsed": "12345678901234567890", "version": "1",
	} {
		check.Equal(t, gjson.Get(check.ReadFile(t, s.Path), path).Raw, want, path)
	}
	if after := first(t, s); after.Status(at).State != Ready || after.Key(at).ID == before.Key(at).ID {
		t.Errorf("after the refresh: %+v, id %s", after.Status(at), after.Key(at).ID)
	}
}

func TestRefreshTokenIsKeptWhenNoNewOneComes(t *testing.T) {
	s := newStore(t, expiredFile)
	at := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"access_token":"new","expires_in":"90"}`)
	})
	if got, err := first(t, s).Key(at).Secret(t.Context()); got != "new" {
		t.Fatal(got, err)
	}
	if p := first(t, s); p.refresh != "refresh-token-0" || time.Until(p.expires) > 90*time.Second {
		t.Errorf("saved refresh %q, expiry %v", p.refresh, p.expires)
	}
}

func TestTokenOfUnknownAgeIsRenewed(t *testing.T) {
	s := newStore(t, strings.Replace(expiredFile, `"expires":1000`, `"expires":null`, 1))
	at, _ := rotating(t, func() {})
	if got, err := first(t, s).Key(at).Secret(t.Context()); got != "access-token-1" {
		t.Error(got, err)
	}
}

func TestFailedRefreshIsClassifiedAndChangesNothing(t *testing.T) {
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") })
	for _, tc := range []struct {
		status int
		body   string
		kind   llm.ErrorKind
	}{
		{400, `{"error":"invalid_grant","error_description":"refresh-token-0 is revoked"}`, llm.Auth},
		{200, `{"error":"bad_refresh_token"}`, llm.Auth},
		{307, ``, llm.Auth},
		{200, `<html>sign in to the wifi`, llm.Transient},
		{429, `{}`, llm.Transient},
		{503, `<html>`, llm.Transient},
		{0, ``, llm.Transient},
	} {
		s := newStore(t, expiredFile)
		at := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			if tc.status == 0 {
				panic(http.ErrAbortHandler)
			}
			w.Header().Set("Location", elsewhere.TokenURL)
			w.WriteHeader(tc.status)
			fmt.Fprint(w, tc.body)
		})
		_, err := first(t, s).Key(at).Secret(t.Context())
		if e, ok := errors.AsType[*llm.Error](err); !ok || e.Kind != tc.kind || strings.Contains(e.Message, "refresh-token-0") {
			t.Errorf("HTTP %d %s: %v, want %s", tc.status, tc.body, err, tc.kind)
		}
		if check.ReadFile(t, s.Path) != expiredFile || first(t, s).Status(at).State == Ready {
			t.Errorf("HTTP %d changed the file or its status", tc.status)
		}
	}
}

func TestStatusOfEachKindOfProfile(t *testing.T) {
	for entry, want := range map[string]State{
		`{"type":"api_key","key":" k "}`:                          Ready,
		`{"type":"api_key","key":"${SET}"}`:                       Ready,
		`{"type":"token","tokenRef":{"source":"env","id":"SET"}}`: Ready,
		`{"type":"token","token":"k","expires":1e300}`:            Ready,
		`{"type":"token","token":"k","expires":5}`:                Expired,
		`{"type":"token","token":"k","expires":0}`:                Expired,
		`{"type":"oauth","access":"k","refresh":"r","expires":5}`: Expired, // nowhere to renew it
		`{"type":"token","token":"k","expires":"soon"}`:           Unusable,
		`{"type":"api_key","keyRef":{"source":"env","id":"NO"}}`:  Unusable,
		`{"type":"api_key","keyRef":{"source":"exec","id":"x"}}`:  Unusable,
		`{"type":"api_key"}`:                                      Unusable,
		`7`:                                                       Unusable,
	} {
		s := newStore(t, `{"profiles":{"p:x":`+entry+`}}`)
		s.Env = map[string]string{"SET": "k"}
		p := first(t, s)
		got, err := p.Key(Endpoint{}).Secret(t.Context())
		if status := p.Status(Endpoint{}); status.State != want || (got == "k") != (want == Ready) || (err == nil) != (want == Ready) {
			t.Errorf("%s: %+v, secret %q, %v; want %s", entry, status, got, err, want)
		}
	}
}

func TestOrderComesFirst(t *testing.T) {
	profiles, _ := newStore(t, `{"order":{"p":["p:z","p:m"]},"profiles":{"p:a":{},"p:b":{},"p:m":{},"p:z":{}}}`).Profiles()
	var got []string
	for _, p := range profiles {
		got = append(got, p.ID)
	}
	check.Equal(t, strings.Join(got, " "), "p:z p:m p:a p:b", "order")
}

func TestDamagedFileIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		"{\n\"profiles\": oops":            "auth-profiles.json:2",
		`{"profiles":[]}`:                  "auth-profiles.json",
		strings.Repeat(" ", maxFileSize+1): "too large",
	} {
		_, err := newStore(t, text).Profiles()
		check.ErrorContains(t, err, want)
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(expiredFile))
	f.Add([]byte(`{"profiles":{"a":{"type":"token","token":"${}","expires":-1}},"order":{"a":["a"]}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		profiles, _ := Store{}.parse(data)
		for _, p := range profiles {
			if p.Status(Endpoint{}).State == Ready && (p.secret == "" || !p.expires.IsZero() && p.expires.Year() < 2020) {
				t.Errorf("%+v is shown as ready", p)
			}
		}
	})
}

func TestRenewalGoesThroughTheProxy(t *testing.T) {
	s := newStore(t, expiredFile)
	at, _ := rotating(t, func() {})
	s.Env, at.TokenURL = map[string]string{"HTTP_PROXY": at.TokenURL}, "http://tokens.invalid/token"
	if token, err := first(t, s).Key(at).Secret(t.Context()); token != "access-token-1" {
		t.Errorf("got %q, %v", token, err)
	}
}
