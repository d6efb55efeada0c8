package provider

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"chela/internal/core/llm"
	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
)

func TestCredentials(t *testing.T) {
	eachAPI(t, func(r *rig) {
		header := r.sent().Header
		r.equal("no key", header.Get("Authorization")+header.Get("X-Api-Key"), "")
		r.req.Key, r.req.Model.Headers = key("sk-secret-value\n"), map[string]string{"x-team": "team-secret"}
		sent := r.sent()
		r.equal("key", []string{sent.Key, sent.Header.Get("X-Team")}, []string{"sk-secret-value", "team-secret"})
		r.equal("own header", sent.Header.Get("X-Api-Key") != "", r.req.Model.API == fakemodel.Anthropic)
		r.equal("Google's header", sent.Header.Get("X-Goog-Api-Key") != "", r.over(fakemodel.Gemini))
		r.req.Key.Bearer = true
		header = r.sent().Header
		r.equal("bearer", header.Get("Authorization")+header.Get("X-Api-Key"), "Bearer sk-secret-value")

		e := r.fails(fakemodel.Reply{Status: 401, Error: "Bad key team-secret " + strings.Repeat("sk-secret-value ", 500)}, llm.Auth, "Bad key")
		if strings.Contains(e.Message, "sk-") || strings.Contains(e.Message, "team-") || len(e.Message) > 1100 {
			r.Errorf("message: %s", e.Message)
		}
		r.req.Key = key("two\nlines")
		r.fails(fakemodel.Reply{}, llm.Auth, "line break")
		r.req.Key.Secret = func(context.Context) (string, error) { return "", errors.New("sign in again") }
		r.fails(fakemodel.Reply{}, llm.Auth, "sign in again")
	})
}

func TestRedirectsStayOnTheServer(t *testing.T) {
	eachAPI(t, func(r *rig) {
		other, path := fakemodel.New(r.T), map[string]string{
			fakemodel.OpenAI: "/v1/chat/completions", fakemodel.Anthropic: "/v1/messages", fakemodel.Responses: "/v1/responses",
			fakemodel.Gemini: "/v1beta/models/scripted:streamGenerateContent", fakemodel.Ollama: "/api/chat",
		}[r.req.Model.API]
		r.req.Key = key("sk-secret-value")
		r.fails(fakemodel.Reply{Status: 307, Headers: map[string]string{"Location": other.URL + path}}, llm.Invalid, other.URL)
		r.equal("connections elsewhere", other.Connections(), 0)

		r.Play(fakemodel.Reply{Status: 307, Headers: map[string]string{"Location": path + "?alt=sse&moved"}}, fakemodel.Reply{Text: "here"})
		m, err := r.stream()
		r.equal("on the same server", []any{m.Text(), err}, []any{"here", nil})
	})
}

func TestOneConnectionServesEveryTurn(t *testing.T) {
	eachAPI(t, func(r *rig) {
		const turns = 20
		for range turns {
			r.step(fakemodel.Reply{Text: "hello"})
			r.fails(fakemodel.Reply{Status: 529}, llm.Transient, "overloaded")
		}
		// A busy machine may now and then outlast the wait for a body's end.
		if n := r.Connections(); n > turns/4 {
			r.Errorf("%d connections for %d turns", n, turns)
		}
	})
}

func TestAKeptConnectionThatWasClosedIsReplaced(t *testing.T) {
	var mu sync.Mutex
	served := map[string]bool{}
	server := check.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		if served[r.RemoteAddr] {
			panic(http.ErrAbortHandler)
		}
		served[r.RemoteAddr] = true
		fmt.Fprint(w, events("[DONE]").Raw)
	}))
	r := newRig(t, fakemodel.OpenAI)
	r.req.Model.BaseURL = server.URL
	for range 3 {
		_, err := r.stream()
		check.Must(t, err)
	}
}

func TestProxyFromTheEnvironment(t *testing.T) {
	eachAPI(t, func(r *rig) {
		r.client = New(func(name string) string { return map[string]string{"http_proxy": r.URL}[name] })
		defer r.client.Close()
		r.req.Model.BaseURL = strings.Replace(r.req.Model.BaseURL, r.URL, "http://models.invalid", 1) + "/"
		r.equal("through the proxy", r.sent().Said(), "hi")
	})
}

func TestAddressProblemsNameTheAddress(t *testing.T) {
	eachAPI(t, func(r *rig) {
		r.req.Model.BaseURL = r.URL + "/wrong"
		r.fails(fakemodel.Reply{}, llm.Invalid, r.URL+"/wrong/")
		closed := fakemodel.Start()
		closed.Close()
		r.req.Model.BaseURL = closed.URL + "?key=hush"
		r.equal("query shown", strings.Contains(r.fails(fakemodel.Reply{}, llm.Transient, closed.URL).Message, "hush"), false)
		r.req.Model.BaseURL = "models.invalid:1"
		r.fails(fakemodel.Reply{}, llm.Invalid, "models.providers.fake.baseUrl")
		r.req.Model.API = "smoke-signals"
		r.fails(fakemodel.Reply{}, llm.Invalid, `"smoke-signals"`)
	})
}

func TestAStallEndsInATimeout(t *testing.T) {
	eachAPI(t, func(r *rig) {
		r.req.Model.FirstTokenTimeout, r.req.Model.IdleTimeout = time.Hour, 20*time.Millisecond
		r.fails(fakemodel.Reply{Text: strings.Repeat("word ", 40), Stall: true}, llm.Transient, "idle timeout")
		if err := r.AwaitDisconnects(r.Context(), 1); err != nil {
			r.Error(err)
		}
		r.req.Model.FirstTokenTimeout, r.req.Model.IdleTimeout = 20*time.Millisecond, time.Hour
		r.fails(fakemodel.Reply{Hang: true}, llm.Transient, "first-token timeout")
	})
}

func TestCancellingHangsUp(t *testing.T) {
	eachAPI(t, func(r *rig) {
		r.Play(fakemodel.Reply{Text: strings.Repeat("Now ", 10), Calls: reads(`{"content":"` + strings.Repeat("x", 200) + `"}`), Stall: true})
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		m, err := r.client.Stream(ctx, r.req, func(llm.Delta) { cancel() })
		if !errors.Is(err, context.Canceled) || len(m.Content) > 0 {
			r.Errorf("got %+v, %v", m.Content, err)
		}
		if err := r.AwaitDisconnects(r.Context(), 1); err != nil {
			r.Error(err)
		}
	})
}

func TestRetryHeaders(t *testing.T) {
	eachAPI(t, func(r *rig) {
		e := r.fails(fakemodel.Reply{Status: 429, Headers: map[string]string{"Retry-After": "2", "x-should-retry": "false"}}, llm.RateLimit, "")
		r.equal("error", []any{e.Status, e.RetryAfter, e.NoRetry}, []any{429, 2 * time.Second, true})
	})
}
