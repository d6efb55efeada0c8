package mcp

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// site is a server on HTTP whose behaviour a test can replace.
type site struct {
	*httptest.Server
	handler atomic.Pointer[http.HandlerFunc]
}

func (s *site) serve(h http.HandlerFunc) { s.handler.Store(&h) }

func (r *rig) site(keys string) *site {
	s := &site{}
	s.serve(r.streamable())
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.Header.Get("Authorization") != "Bearer my-own-token" {
			http.Error(w, "who?", http.StatusUnauthorized)
			return
		}
		(*s.handler.Load())(w, req)
	}))
	r.Cleanup(func() {
		r.Close()
		s.CloseClientConnections()
		s.Close()
	})
	r.reload(fmt.Sprintf(`servers: {s: {url: "%s/key-in-the-path/mcp", %s}}`, s.URL, keys))
	return s
}

const signed = `headers: {Authorization: "Bearer ${MINE}"}`

func (r *rig) streamable() http.HandlerFunc {
	server := newServer(r.log)
	return sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, nil).ServeHTTP
}

func TestAForgottenSessionIsMadeAgain(t *testing.T) {
	r := newRig(t, "")
	s := r.site(signed)
	r.expect("s__echo", `{"n":1}`, `"n":1`)
	s.serve(r.streamable())
	r.expect("s__echo", `{"n":2}`, `"n":2`)
	r.logged("call echo", 2)
	r.expect("s__grow", `{}`, "ok")
	r.until("the new tool", func() bool { return r.tools()["s__grown"].Name != "" })
}

func TestALostAnswerIsNotAskedForAgain(t *testing.T) {
	r := newRig(t, "")
	s := r.site(signed)
	r.tools()
	healthy := *s.handler.Load()
	for i, lose := range []func(http.ResponseWriter){
		func(http.ResponseWriter) { panic(http.ErrAbortHandler) },
		func(w http.ResponseWriter) { w.WriteHeader(http.StatusBadGateway) },
	} {
		s.serve(func(w http.ResponseWriter, req *http.Request) {
			healthy(httptest.NewRecorder(), req)
			lose(w)
		})
		if got := r.expect("s__echo", `{}`, "may have run"); strings.Contains(got, "key-in-the-path") {
			t.Errorf("the address is shown: %s", got)
		}
		r.logged("call echo", i+1)
	}
	s.serve(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTooManyRequests) })
	r.expect("s__echo", `{}`, "was not run", "429")
	s.serve(healthy)
	r.expect("s__echo", `{"n":1}`, `"n":1`)
}

func TestAServerThatNeverConnectsIsTriedAgain(t *testing.T) {
	r := newRig(t, "")
	s := r.site(signed + ", connectionTimeoutMs: 100")
	s.serve(func(_ http.ResponseWriter, req *http.Request) {
		_, _ = io.Copy(io.Discard, req.Body)
		<-req.Context().Done()
	})
	if tools := r.tools(); len(tools) != 0 || len(r.notices) != 1 {
		t.Fatalf("%d tools, notices %q", len(tools), r.notices)
	}
	s.serve(r.streamable())
	r.reload(fmt.Sprintf(`servers: {s: {url: "%s/key-in-the-path/mcp", %s}}`, s.URL, signed))
	r.until("its tools", func() bool { return len(r.tools()) == 8 })
}

func TestAStreamThatNeverOpensIsDoneWithout(t *testing.T) {
	r := newRig(t, "")
	healthy := r.streamable()
	r.site(signed).serve(func(w http.ResponseWriter, req *http.Request) {
		if req.Method == http.MethodGet {
			<-req.Context().Done()
			return
		}
		healthy(w, req)
	})
	r.expect("s__echo", `{"n":1}`, `"n":1`)
}

func TestTheOlderTransportIsFound(t *testing.T) {
	r := newRig(t, "")
	server := newServer(r.log)
	r.site(signed).serve(sdk.NewSSEHandler(func(*http.Request) *sdk.Server { return server }, nil).ServeHTTP)
	r.expect("s__echo", `{"n":1}`, `"n":1`)
}

func TestRefusalsAreExplained(t *testing.T) {
	r := newRig(t, "")
	r.site("")
	if report := r.Check(t.Context()).String(); !strings.Contains(report, "HTTP 401; put a valid token") {
		t.Error(report)
	}
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the token went to another host") }))
	defer other.Close()
	r.site(signed).serve(http.RedirectHandler(other.URL, http.StatusTemporaryRedirect).ServeHTTP)
	if report := r.Check(t.Context()).String(); !strings.Contains(report, "another host") {
		t.Error(report)
	}
}
